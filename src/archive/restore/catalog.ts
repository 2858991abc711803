import type { z } from "zod";
import { runsWithin } from "../../group.ts";
import { limits } from "../../limits.ts";
import { loadExperiments } from "../../store/experiments.ts";
import { type Adopted, adoptObjects } from "../../store/objects.ts";
import { replacePrices } from "../../store/prices.ts";
import { adoptRecord, savedChanges } from "../../store/records.ts";
import { putExperiment, putRun } from "../../store/restore.ts";
import { changeRun, inputsByKey } from "../../store/runs.ts";
import { adoptTombstone } from "../../store/tombstones.ts";
import {
  experimentRecord,
  fromExperimentEntry,
  fromPriceEntry,
  pricesRecord,
  runRecord,
  tombstone,
} from "../format/catalog.ts";
import { fromFileEntry, Unreadable } from "../format/common.ts";
import { asAdopted, type Found, latestFirst, readVersions } from "./found.ts";

export async function restoreTombstone(found: Found): Promise<void> {
  for (const { path, body } of await readVersions(found, tombstone)) {
    const lists = {
      traceIds: JSON.stringify(body.trace_ids),
      families: JSON.stringify(body.packs),
    };
    await adoptTombstone(found.db, { archiveUrl: found.progress.from, path, ...lists });
  }
}

export function restoreExperiment(found: Found): Promise<void> {
  return restoreRecord(found, experimentRecord, async ({ experiment }) => {
    await putExperiment(found.db, fromExperimentEntry(experiment));
    found.progress.experiments++;
    return [];
  });
}

export function restorePrices(found: Found): Promise<void> {
  return restoreRecord(found, pricesRecord, async ({ prices }) => {
    await replacePrices(found.db, prices.map(fromPriceEntry));
    return [];
  });
}

export function restoreRun(found: Found): Promise<void> {
  const { db, progress } = found;
  return restoreRecord(found, runRecord, async ({ run, files }) => {
    const [experiment] = await loadExperiments(db, [run.experiment_id]);
    if (experiment === undefined)
      throw new Unreadable(found.family, "has no experiment in the catalog");
    await putRun(db, {
      id: run.id,
      experimentId: run.experiment_id,
      userId: run.user_id,
      status: run.status,
      startMs: run.start_ms,
      endMs: run.end_ms,
      isDeleted: run.deleted,
      tags: run.tags,
      params: run.params,
      inputs: inputsByKey(run.inputs),
    });
    for (const metrics of runsWithin(run.metrics, 5 * limits.batchItems, () => 1)) {
      await changeRun(db, run.id, { metrics, isDeleted: run.deleted });
    }
    progress.runs++;
    return files.map((file) => fromFileEntry(file, run.id, progress.from));
  });
}

/** `apply` stores the latest version, unless the database knows a later, and gives its files. */
async function restoreRecord<T extends { changes: number }>(
  found: Found,
  shape: z.ZodType<T>,
  apply: (record: T) => Promise<Adopted[]>,
): Promise<void> {
  const { db, family } = found;
  const versions = latestFirst(await readVersions(found, shape));
  const [latest] = versions;
  if (latest === undefined) return;
  const { changes } = latest.body;
  if (((await savedChanges(db, family)) ?? 0) >= changes) return;
  const files = await apply(latest.body);
  await db.batch([
    ...adoptObjects(
      db,
      [...files, ...asAdopted(found, "record", versions, latest.path)],
      Date.now(),
    ),
    adoptRecord(db, { family, changes }, true),
  ]);
}
