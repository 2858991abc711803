import { chunksWithin, sumOf } from "../model/lists.ts";
import { loadRules } from "../store/control/rules.ts";
import type { Storage } from "../store/storage.ts";
import { writeTraces } from "../store/volume/traces/write.ts";
import { WINDOW_BYTES, weighSpan } from "./ingest.ts";
import { type Arrived, prepareTraces } from "./prepare.ts";

/** The spans of one trace in one range of a pack. */
export type ArchivedPiece = Arrived & Required<Pick<Arrived, "place">>;

/** Indexes spans that the archive holds, with the costs that they had. It is safe to repeat. */
export async function ingestArchived(
  { control, volume }: Storage,
  experimentId: number,
  pieces: Iterable<ArchivedPiece>,
): Promise<void> {
  const { prices } = await loadRules(control);
  let last: string | undefined;
  // A trace may appear only once in a write, so each further piece of it starts a new window.
  const weigh = ({ spans }: ArchivedPiece): number => {
    const isFurther = spans[0]?.traceId === last;
    last = spans[0]?.traceId;
    return isFurther ? WINDOW_BYTES : sumOf(spans, weighSpan);
  };
  for (const window of chunksWithin(pieces, WINDOW_BYTES, weigh)) {
    await writeTraces(volume, experimentId, prepareTraces(window, prices), 0);
  }
}
