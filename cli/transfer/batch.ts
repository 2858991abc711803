import { MiB } from "../../src/model/limits.ts";
import { chunksOf } from "../../src/model/lists.ts";
import type { Span } from "../../src/otlp/span.ts";
import { forEachAtOnce } from "./pool.ts";
import type { Tally } from "./tally.ts";
import type { TraceInfo } from "./trace-info.ts";

/** The Collector's default for gRPC, and so a size that most receivers take. */
export const REQUEST_BYTES = 4 * MiB;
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

export interface SpanSource {
  tracesPerRead: number;
  readsAtOnce: number;
  read(infos: TraceInfo[]): Promise<Span[]>;
}

/** How many different spans each trace has among these. */
export function countByTrace(spans: Span[]): (traceId: string) => number {
  const ids = new Map<string, Set<string>>();
  for (const { traceId, spanId } of spans) {
    ids.set(traceId, (ids.get(traceId) ?? new Set<string>()).add(spanId));
  }
  return (traceId) => ids.get(traceId)?.size ?? 0;
}

/** Reads the spans of each page of traces. A trace that cannot be read is noted, and left out. */
export async function* readBatches(
  pages: AsyncIterable<TraceInfo[]>,
  source: SpanSource,
  tally: Tally,
): AsyncGenerator<Batch> {
  for await (const page of pages) {
    const waiting = [...chunksOf(page, source.tracesPerRead)];
    while (waiting.length > 0) {
      // In the order in which they were begun, so that an export is the same each time.
      const parts: Promise<Batch>[] = [];
      let bytes = 0;
      const whileThereIsRoom = (function* () {
        while (bytes < BATCH_BYTES && waiting.length > 0) yield waiting.shift() as TraceInfo[];
      })();
      await forEachAtOnce(whileThereIsRoom, source.readsAtOnce, async (infos) => {
        const part = readGroup(infos, source, tally);
        parts.push(part);
        for (const span of (await part).spans) bytes += span.bytes.length;
      });
      const batch = joined(await Promise.all(parts));
      if (batch.infos.length > 0) yield batch;
    }
  }
}

async function readGroup(infos: TraceInfo[], source: SpanSource, tally: Tally): Promise<Batch> {
  try {
    return { infos, spans: await source.read(infos) };
  } catch (error) {
    const parts: Batch[] = [];
    if (infos.length === 1) tally.noteOrThrow((infos[0] as TraceInfo).id, error);
    // One trace that is lost, too large or deleted meanwhile must not cost the others.
    else for (const info of infos) parts.push(await readGroup([info], source, tally));
    return joined(parts);
  }
}

function joined(parts: Batch[]): Batch {
  return { infos: parts.flatMap(({ infos }) => infos), spans: parts.flatMap(({ spans }) => spans) };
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
