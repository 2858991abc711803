import { firstWithin, sumOf } from "../group.ts";
import type { Lease } from "../in-flight.ts";
import { refreshStale } from "../ingest/totals.ts";
import { MiB } from "../limits.ts";
import { type DueTrace, loadUnarchived, loadWinners } from "../store/backlog.ts";
import { type ContentRef, fetchContents } from "../store/contents.ts";
import type { Database } from "../store/database.ts";
import type { PackInput } from "./pack.ts";

/** Before compression. A pack is built in memory. */
const PACK_BYTES = 24 * MiB;
/** What a span's index row and a content row weigh in memory, which bounds their count. */
const ROW_BYTES = 600;

export function weighContent(content: ContentRef): number {
  return content.rawSize + (content.spanCount + 1) * ROW_BYTES;
}

/**
 * Loads as much of the due traces as one pack takes. A trace larger than that gives its first
 * revisions, and the next pack goes on from there.
 */
export async function collectForPack(
  db: Database,
  due: DueTrace[],
  lease: Lease,
): Promise<PackInput[]> {
  const chosen = firstWithin(
    due,
    PACK_BYTES,
    (trace) => trace.bytes + (trace.spanCount + 1) * ROW_BYTES,
  );
  const keys = chosen.map(({ key }) => key);
  const { traces, contents } = await loadUnarchived(db, keys, Math.ceil(PACK_BYTES / ROW_BYTES));
  await refreshStale(db, traces);

  const loaded: PackInput["contents"] = [];
  const taken = firstWithin(contents, PACK_BYTES, weighContent);
  lease.take(sumOf(taken, weighContent));
  for await (const [ref, data] of fetchContents(db, taken)) {
    loaded.push({ ...ref, data });
  }
  const contentsByTrace = Map.groupBy(loaded, (content) => content.traceKey);
  const winners = await loadWinners(
    db,
    Array.from(contentsByTrace, ([key, own]) => [
      key,
      own[0]?.revision ?? 0,
      own.at(-1)?.revision ?? 0,
    ]),
  );
  const winnersByTrace = Map.groupBy(winners, (span) => span.traceKey);
  // Content is loaded in the order of keys, so a trace up to the last that has none has lost it.
  const lastKey = loaded.at(-1)?.traceKey ?? Number.POSITIVE_INFINITY;
  return traces
    .filter(
      ({ key, revision, archivedRevision }) =>
        (key <= lastKey || revision === 0) && revision > archivedRevision,
    )
    .map((trace) => ({
      trace,
      contents: contentsByTrace.get(trace.key) ?? [],
      winners: winnersByTrace.get(trace.key) ?? [],
    }));
}
