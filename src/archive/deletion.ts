import { Fault } from "../fault.ts";
import { firstWithin } from "../group.ts";
import type { Services } from "../services.ts";
import type { Database } from "../store/database.ts";
import { deleteTraceRows, listDoomed, type Selection } from "../store/deletion.ts";
import { updateExperiment } from "../store/experiments.ts";
import { CATALOG } from "../store/records.ts";
import { listUnsavedTombstones, markTombstonesSaved } from "../store/tombstones.ts";
import { encodeJson, FORMAT_VERSION } from "./format/common.ts";
import { RESTORE } from "./restore/progress.ts";
import { saveRecord } from "./save-record.ts";

/** Each step is one transaction, short enough not to hold up ingest. */
const TRACES_PER_STEP = 1000;
const SPANS_PER_STEP = 10_000;
const TOMBSTONES_PER_CALL = 50;

/**
 * Deletes the traces' rows. Once this returns, no restore brings them back, and the next pass cuts
 * them out of the archive. `more` says that the steps ended before the selection did.
 */
export async function deleteTraces(
  services: Services,
  selection: Selection,
  { maxSteps = 150, maxTraces = Number.POSITIVE_INFINITY } = {},
): Promise<{ deleted: number; more: boolean }> {
  const { db } = services;
  await refuseDuringRestore(db);
  let deleted = 0;
  let more = true;
  for (let step = 0; more && step < maxSteps; step++) {
    const limit = Math.min(maxTraces - deleted, TRACES_PER_STEP);
    const doomed = await listDoomed(db, selection, limit);
    const chosen = firstWithin(doomed, SPANS_PER_STEP, (trace) => trace.spanCount);
    if (chosen.length > 0) deleted += await deleteTraceRows(db, selection, chosen);
    more = deleted < maxTraces && (doomed.length === limit || chosen.length < doomed.length);
  }
  // Also those of an earlier attempt, whose rows are gone already.
  await saveTombstones(services);
  return { deleted, more };
}

/** The next pass deletes the traces and runs of a deleted experiment. So would one after a restore. */
export async function setExperimentDeleted(
  services: Services,
  id: number,
  isDeleted: boolean,
): Promise<void> {
  const nowMs = Date.now();
  await refuseDuringRestore(services.db);
  await updateExperiment(services.db, id, { isDeleted, updatedMs: nowMs });
  await saveRecord(services, { family: CATALOG.experiments + id, archiveUrl: null }, nowMs);
}

async function refuseDuringRestore(db: Database): Promise<void> {
  if ((await RESTORE.load(db)) === undefined) return;
  throw new Fault("unavailable", "A restore is under way, and could undo this. Try again later.");
}

async function saveTombstones({ db, archive }: Services): Promise<void> {
  for (let more = true; more; ) {
    const unsaved = await listUnsavedTombstones(db, TOMBSTONES_PER_CALL);
    for (const { traceIds, families, ...location } of unsaved) {
      const lists = { trace_ids: JSON.parse(traceIds), packs: JSON.parse(families) };
      await archive.put(location, encodeJson({ version: FORMAT_VERSION, ...lists }));
    }
    await markTombstonesSaved(db, unsaved);
    more = unsaved.length === TOMBSTONES_PER_CALL;
  }
}
