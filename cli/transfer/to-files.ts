import { mkdirSync, readdirSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { encodeSpans } from "../../src/otlp/encode.ts";
import type { Span } from "../../src/otlp/span.ts";
import { jsonFromProtobuf } from "../../src/otlp/to-json.ts";
import { printValue } from "../../src/otlp/value-json.ts";
import type { Experiment } from "../experiments.ts";
import { type Batch, copyAttachments, countByTrace, type ReadAttachment } from "./batch.ts";
import { attachmentFile, EXPERIMENT_FILE, infoFileOf, SPAN_COUNT } from "./folder.ts";
import { inRequests } from "./send-spans.ts";
import type { Tally } from "./tally.ts";

export type Format = "protobuf" | "json";

export function claimFolder(path: string): void {
  // The folder will hold people's prompts, so only its owner may read it.
  mkdirSync(path, { recursive: true, mode: 0o700 });
  if (readdirSync(path).length > 0) throw new Error(`${path} is not empty. Name a new folder.`);
}

export async function writeExperiment(
  to: { root: string; format: Format },
  { experiment_id, name, tags }: Experiment,
  batches: AsyncIterable<Batch>,
  readAttachment: ReadAttachment,
  tally: Tally,
): Promise<void> {
  const folder = join(to.root, BigInt(experiment_id).toString());
  await mkdir(folder);
  const describe = (count: number | null): Promise<void> =>
    writeFile(
      join(folder, EXPERIMENT_FILE),
      `${JSON.stringify({ name, tags, batches: count }, null, 2)}\n`,
    );
  await describe(null);

  let number = 0;
  for await (const batch of batches) {
    const { spans, infos } = batch;
    const stem = join(folder, `traces-${String(++number).padStart(5, "0")}`);
    const file = `${stem}.otlp.${to.format === "json" ? "jsonl" : "pb"}`;
    // Write the infos before the spans. If an export were interrupted between the two in the other
    // order, an import would take the spans for plain OTLP, and not notice that the infos are
    // missing.
    const countOf = countByTrace(spans);
    const lines = infos.map(
      ({ fields, traceId }) =>
        `${printValue(new Map(fields).set(SPAN_COUNT, BigInt(countOf(traceId))))}\n`,
    );
    await writeFile(infoFileOf(file) as string, lines.join(""));
    await writeFile(
      file,
      to.format === "json" ? asJsonLines(spans) : Buffer.concat(encodeSpans(spans)),
    );
    await copyAttachments(
      batch,
      readAttachment,
      async (info, id, bytes) => {
        const path = attachmentFile(folder, info, id);
        await mkdir(dirname(path), { recursive: true });
        await writeFile(path, bytes);
      },
      tally,
    );
    tally.addSpans(spans);
    for (const info of infos) tally.addInfo(info);
  }
  await describe(number);
}

async function* asJsonLines(all: Span[]): AsyncGenerator<Uint8Array | string> {
  for (const spans of inRequests(all)) {
    yield* jsonFromProtobuf(Readable.from([Buffer.concat(encodeSpans(spans))]));
    yield "\n";
  }
}
