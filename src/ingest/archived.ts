import { runsWithin, sumOf } from "../group.ts";
import type { Database } from "../store/database.ts";
import { loadRules } from "../store/rules.ts";
import { writeTraces } from "../store/write.ts";
import { WINDOW_BYTES, weighSpan } from "./ingest.ts";
import { type Arrived, prepareTraces } from "./prepare.ts";

/** The spans of one trace in one range of a pack. */
export type ArchivedPiece = Required<Arrived>;

/** Indexes spans that the archive holds, with the costs that they had. Safe to repeat. */
export async function ingestArchived(
  db: Database,
  experimentId: number,
  pieces: Iterable<ArchivedPiece>,
): Promise<void> {
  const { prices } = await loadRules(db);
  let last: string | undefined;
  // One write takes a trace once, so a trace's further pieces each get a window of their own.
  const weigh = ({ spans }: ArchivedPiece): number => {
    const isFurther = spans[0]?.traceId === last;
    last = spans[0]?.traceId;
    return isFurther ? WINDOW_BYTES : sumOf(spans, weighSpan);
  };
  for (const window of runsWithin(pieces, WINDOW_BYTES, weigh)) {
    await writeTraces(db, experimentId, prepareTraces(window, prices), 0);
  }
}
