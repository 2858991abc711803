import { Fault } from "../fault.ts";
import { firstWithin } from "../group.ts";
import type { Services } from "../services.ts";
import type { Database } from "../store/database.ts";
import {
  deleteAbandonedRuns,
  deleteTraceRows,
  listDoomed,
  type Selection,
} from "../store/deletion.ts";
import {
  experimentNotFound,
  loadExperiments,
  markDeleted,
  markPurged,
} from "../store/experiments.ts";
import { CATALOG } from "../store/records.ts";
import { listUnsavedTombstones, markTombstonesSaved } from "../store/tombstones.ts";
import { encodeJson, FORMAT_VERSION } from "./format/common.ts";
import { RESTORE } from "./restore/progress.ts";
import { saveRecord } from "./save-record.ts";

/** Each step is one transaction, short enough not to hold up ingest. */
const TRACES_PER_STEP = 1000;
const SPANS_PER_STEP = 10_000;
const STEPS_PER_PASS = 30;
const RUNS_PER_PASS = 200;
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
  await saveTombstones(services).catch(explainUnsaved("Traces are deleted"));
  return { deleted, more };
}

/** Deletes some of the traces that came until then, and some of what purged experiments hold. */
export async function deleteExpired(
  services: Services,
  receivedUntilMs: number,
): Promise<{ deleted: number; more: boolean }> {
  const runs = await deleteAbandonedRuns(services.db, RUNS_PER_PASS);
  const { deleted, more } = await deleteTraces(
    services,
    { receivedUntilMs },
    { maxSteps: STEPS_PER_PASS },
  );
  return { deleted, more: more || runs === RUNS_PER_PASS };
}

/** This destroys nothing, so like any other edit it reaches the bucket with the next pass. */
export async function setExperimentDeleted(
  db: Database,
  id: number,
  isDeleted: boolean,
): Promise<void> {
  await refuseDuringRestore(db);
  await markDeleted(db, id, isDeleted, Date.now());
}

/** Does at once what a pass does when a deleted experiment's time is up. Safe to repeat. */
export async function purgeExperiment(
  services: Services,
  id: number,
): Promise<{ deleted: number; more: boolean }> {
  const { db } = services;
  await refuseDuringRestore(db);
  await markPurged(db, { id });
  const [experiment] = await loadExperiments(db, [id]);
  if (experiment === undefined) throw experimentNotFound(id);
  if (!experiment.isPurged) {
    throw new Fault("invalid", `Experiment ${id} must be deleted before it can be purged.`);
  }
  const record = { family: CATALOG.experiments + id, archiveUrl: null };
  await saveRecord(services, record, Date.now()).catch(explainUnsaved("The experiment is purged"));
  return deleteExpired(services, -1);
}

/** The rows are gone although the answer is a failure, and the caller must know both. */
function explainUnsaved(done: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof Fault)) throw error;
    throw new Fault(
      "unavailable",
      `${done} in the database, but the archive does not know it yet. ${error.message}`,
    );
  };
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
