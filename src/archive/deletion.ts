import { firstWithin } from "../group.ts";
import type { Services } from "../services.ts";
import { deleteTraceRows, listDoomed, type Selection } from "../store/deletion.ts";

/** Each step is one transaction, short enough not to hold up ingest. */
const TRACES_PER_STEP = 1000;
const SPANS_PER_STEP = 10_000;
const MAX_STEPS = 150;

/** `more` says that the request's budget ended before the selection did. */
export async function deleteTraces(
  { db }: Services,
  selection: Selection,
  maxTraces = Number.POSITIVE_INFINITY,
): Promise<{ deleted: number; more: boolean }> {
  let deleted = 0;
  for (let step = 0; step < MAX_STEPS; step++) {
    const doomed = await listDoomed(db, selection, Math.min(maxTraces - deleted, TRACES_PER_STEP));
    if (doomed.length === 0) return { deleted, more: false };
    const chosen = firstWithin(doomed, SPANS_PER_STEP, (trace) => trace.spanCount);
    deleted += await deleteTraceRows(db, chosen);
  }
  return { deleted, more: true };
}
