import { Fault } from "../../src/fault.ts";
import { MiB } from "../../src/limits.ts";
import type { Span } from "../../src/otlp/span.ts";
import { forEachAtOnce } from "./pool.ts";
import type { Tally } from "./tally.ts";
import type { TraceInfo } from "./trace-info.ts";

/** The Collector's default for gRPC, and so a size that most receivers take. */
export const REQUEST_BYTES = 4 * MiB;
const READS_AT_ONCE = 8;
/** Bounds the memory that a page of very large traces takes. */
const BATCH_BYTES = 8 * REQUEST_BYTES;

const ATTACHMENT = /mlflow-attachment:\/\/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})/g;

/** Traces on their way in or out, all of one experiment. */
export interface Batch {
  spans: Span[];
  /** None for plain OTLP. */
  infos: TraceInfo[];
}

/** Undefined for one that the source does not hold. */
export type ReadAttachment = (info: TraceInfo, id: string) => Promise<Buffer | undefined>;

/** Reads the spans of each page of traces. A trace that cannot be read is noted, and left out. */
export async function* readBatches(
  pages: AsyncIterable<TraceInfo[]>,
  readSpans: (info: TraceInfo) => Promise<Span[]>,
  tally: Tally,
): AsyncGenerator<Batch> {
  for await (const page of pages) {
    const waiting = [...page];
    while (waiting.length > 0) {
      const read = new Map<TraceInfo, Span[]>();
      let bytes = 0;
      const whileThereIsRoom = (function* () {
        while (bytes < BATCH_BYTES && waiting.length > 0) yield waiting.shift() as TraceInfo;
      })();
      await forEachAtOnce(whileThereIsRoom, READS_AT_ONCE, (info) =>
        tally.tolerate(info.id, async () => {
          if (!info.traceId) throw new Fault("invalid", "Its ID is not 32 hex digits.");
          const spans = await readSpans(info);
          for (const span of spans) bytes += span.bytes.length;
          read.set(info, spans);
        }),
      );
      const infos = page.filter((info) => read.has(info));
      if (infos.length > 0) yield { infos, spans: infos.flatMap((info) => read.get(info) ?? []) };
    }
  }
}

/** Copies the files that MLflow's SDK took out of these spans and left references to. */
export async function copyAttachments(
  { spans, infos }: Batch,
  read: ReadAttachment,
  write: (info: TraceInfo, id: string, bytes: Buffer) => Promise<unknown>,
  tally: Tally,
): Promise<void> {
  const byTrace = new Map(infos.map((info) => [info.traceId, info]));
  const found = new Map<string, [TraceInfo, string]>();
  for (const { traceId, bytes } of spans) {
    const info = byTrace.get(traceId);
    if (!info || !bytes.includes("mlflow-attachment:")) continue;
    for (const [, id = ""] of bytes.toString("latin1").matchAll(ATTACHMENT)) {
      found.set(traceId + id, [info, id]);
    }
  }
  // A policy that keeps no attachments answers 403.
  const statuses = [400, 403, 404, 413, 500];
  await forEachAtOnce(found.values(), 2, ([info, id]) => {
    const copy = async (): Promise<void> => {
      const bytes = await read(info, id);
      if (bytes === undefined) return;
      await write(info, id, bytes);
      tally.attachments++;
    };
    return tally.tolerate(`${info.id}, attachment ${id}`, copy, statuses);
  });
}

/** Where Spanloft keeps an attachment. */
export function attachmentPath(experimentId: string, { traceId }: TraceInfo, id: string): string {
  const folder = `${experimentId}/traces/tr-${traceId}/artifacts`;
  return `/api/2.0/mlflow-artifacts/artifacts/${folder}/attachments/${id}`;
}
