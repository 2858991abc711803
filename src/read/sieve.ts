import { readRanges } from "../archive/read-range.ts";
import { sumOf } from "../group.ts";
import { KiB, MiB } from "../limits.ts";
import type { Services } from "../services.ts";
import { decompressIfSound } from "../store/compression.ts";
import { fetchContents } from "../store/contents.ts";
import { loadWhereabouts } from "../store/snapshot.ts";
import { archivedRanges } from "../store/traces.ts";

/** A larger trace is left to the reader that takes it a window at a time. */
const MAX_TRACE_BYTES = 2 * MiB;
const INLINE_BYTES = 64 * KiB;
/** One fetch from D1 or the bucket, and one trace of it decompressed. */
const MAX_READING_BYTES = 6 * MiB;

/**
 * Gives the traces in whose stored bytes `mayHold` finds nothing, and how many bytes it read. It
 * decodes no span and reads no span row, so it is many times cheaper than reading the traces.
 */
export async function sieve(
  services: Services,
  traceIds: string[],
  mayHold: (bytes: Buffer) => boolean,
): Promise<{ ruledOut: Set<string>; bytes: number }> {
  const { db, lease } = services;
  await lease.hold("snapshots", traceIds.length * INLINE_BYTES);
  const { traces, contents, packs } = await loadWhereabouts(
    db,
    traceIds,
    MAX_TRACE_BYTES,
    INLINE_BYTES,
  );
  const bytes = sumOf(traces, (trace) => trace.contentBytes);
  const inlineBytes = sumOf(contents, ({ hex }) => hex?.length ?? 0);
  await lease.hold("snapshots", inlineBytes + Math.min(2 * bytes, MAX_READING_BYTES));
  // Content that has moved meanwhile, or is lost, rules nothing out.
  const kept = new Set<number>();
  for await (const [{ traceKey, codec }, data] of fetchContents(db, contents)) {
    const whole = data && decompressIfSound(codec, data);
    if (whole === undefined || mayHold(whole)) kept.add(traceKey);
  }
  const ranges = traces.flatMap((trace) =>
    archivedRanges(trace).map((range) => ({ ...range, key: trace.key })),
  );
  for await (const [{ key }, data] of readRanges(services, packs, ranges)) {
    if (!(data instanceof Uint8Array) || mayHold(data)) kept.add(key);
  }
  return {
    ruledOut: new Set(traces.filter(({ key }) => !kept.has(key)).map(({ traceId }) => traceId)),
    bytes,
  };
}
