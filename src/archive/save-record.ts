import type { Services } from "../services.ts";
import type { Database } from "../store/database.ts";
import { loadExperiments } from "../store/experiments.ts";
import { loadFilesOf } from "../store/files.ts";
import { beginUpload, cancelUpload } from "../store/objects.ts";
import { listPrices } from "../store/prices.ts";
import { CATALOG, commitRecord, type Unsaved, unsavedChanges } from "../store/records.ts";
import { loadWholeRun } from "../store/runs.ts";
import { toExperimentEntry, toPriceEntry, toRunEntry } from "./format/catalog.ts";
import {
  encodeJson,
  FORMAT_VERSION,
  RECORD_EXTENSION,
  toFileEntry,
  versionPath,
} from "./format/common.ts";
import { rewritePack } from "./rewrite.ts";

/** Brings a record in the bucket up to date with D1. Gives roughly how many bytes that took. */
export async function saveRecord(
  services: Services,
  unsaved: Unsaved,
  nowMs: number,
): Promise<number> {
  const { db, archive } = services;
  const { family } = unsaved;
  const archiveUrl = unsaved.archiveUrl ?? archive.url;
  const location = { archiveUrl, path: versionPath(family, RECORD_EXTENSION) };
  // Before anything is read, so that a deletion from then on knows of this upload.
  const id = await beginUpload(db, { kind: "record", family, ...location }, nowMs);
  const changes = await unsavedChanges(db, family);
  if (changes !== undefined && unsaved.archiveUrl !== null) {
    return rewritePack(services, { family, changes }, { id, ...location });
  }
  const body = changes !== undefined && (await catalogEntry(db, family, archiveUrl));
  if (!body) {
    await cancelUpload(db, id);
    return 0;
  }
  const bytes = encodeJson({ version: FORMAT_VERSION, changes, ...body });
  await archive.put(location, bytes);
  await commitRecord(db, [{ id, size: bytes.length }], { family, changes });
  return bytes.length;
}

async function catalogEntry(
  db: Database,
  family: string,
  archiveUrl: string,
): Promise<object | undefined> {
  const id = family.slice(family.lastIndexOf("/") + 1);
  if (family === CATALOG.prices) return { prices: (await listPrices(db)).map(toPriceEntry) };
  if (family.startsWith(CATALOG.experiments)) {
    const [experiment] = await loadExperiments(db, [Number(id)]);
    return experiment && { experiment: toExperimentEntry(experiment) };
  }
  const whole = await loadWholeRun(db, id);
  const files = (await loadFilesOf(db, [id])).map((file) => toFileEntry(file, archiveUrl));
  return whole && { run: toRunEntry(whole.run, whole.metrics), files };
}
