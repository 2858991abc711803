import { type SQL, sql } from "drizzle-orm";
import { CATALOG, dropRecords } from "../../ledger/records.ts";
import { list } from "../../sql/bound.ts";
import type { Control } from "../../sql/database.ts";
import { textField } from "../../sql/search/field.ts";
import type { Listed } from "../../sql/search/subject.ts";
import { attributesAndTags, CREATED, NAME, UPDATED } from "../items/fields.ts";
import { ID, Items } from "../items/items.ts";
import { addingLinks, isLinkedForKey, isLinkedToAny, linksWithout } from "../items/links.ts";
import { datasets } from "./tables.ts";

export type Dataset = typeof datasets.$inferSelect;

/** A transaction that deletes this many records is short enough not to hold up ingest. */
export const RECORDS_PER_DELETION = 10_000;
const STEPS_PER_REQUEST = 20;

export const DATASETS = new Items(datasets, {
  noun: "dataset",
  prefix: CATALOG.datasets,
  isSeen: (control) => sql`NOT t.is_deleted AND ${isLinkedForKey(control)}`,
});

const find = attributesAndTags({
  name: NAME,
  created_time: CREATED,
  last_update_time: UPDATED,
  created_by: textField(sql`t.created_by`),
  last_updated_by: textField(sql`t.updated_by`),
});

/** Without experiments, the search is of all datasets. */
export function datasetSubject(control: Control, experimentIds: number[]): Listed<Dataset> {
  return DATASETS.subject(
    control,
    {
      find,
      examples: "name, created_time, last_update_time, created_by and tags.<key>",
      tiebreak: [{ sql: ID, descending: true }],
    },
    experimentIds.length > 0 ? isLinkedToAny(experimentIds) : undefined,
  );
}

export function linkDataset(
  control: Control,
  id: string,
  experimentIds: number[],
): Promise<Dataset> {
  return DATASETS.change(
    control,
    id,
    sql`${addingLinks(experimentIds)}, updated_ms = ${Date.now()}`,
  );
}

export function unlinkDataset(
  control: Control,
  id: string,
  experimentIds: number[],
): Promise<Dataset> {
  // A key that unlinks its own experiment must still be given the dataset in this one answer.
  return DATASETS.change(
    control.confine({}),
    id,
    sql`experiment_ids = ${linksWithout(list(experimentIds))}, updated_ms = ${Date.now()}`,
    isLinkedToAny(experimentIds),
  );
}

/** The steps that hide these datasets, and mark their objects in the catalog for deletion. */
export function markDatasetsDeleted(where: SQL): SQL[] {
  // A range finds the families that start with `<ID>/`, since '0' is the character after '/'.
  const parts = sql`SELECT family FROM datasets t CROSS JOIN records WHERE ${where}
    AND family > ${CATALOG.datasetParts} || t.id || '/' AND family < ${CATALOG.datasetParts} || t.id || '0'`;
  return [
    ...dropRecords(parts),
    ...DATASETS.forget(where),
    sql`UPDATE datasets AS t SET is_deleted = true WHERE ${where}`,
  ];
}

/** The dataset is gone at once. Passes delete those of its rows that this request leaves. */
export async function deleteDataset(control: Control, id: string): Promise<void> {
  await control.repeatable().query("datasets.delete", markDatasetsDeleted(sql`t.id = ${id}`));
  await emptyDeletedDatasets(control, STEPS_PER_REQUEST);
}

/** Deletes some of the rows of deleted datasets, and gives whether there are more. */
export async function emptyDeletedDatasets(control: Control, maxSteps: number): Promise<boolean> {
  for (let step = 0; step < maxSteps; step++) {
    const { left } = await control.repeatable().transact("datasets.empty", {
      records: sql`DELETE FROM dataset_records WHERE key IN (SELECT key FROM dataset_records
        WHERE dataset_id IN (SELECT id FROM datasets WHERE is_deleted) LIMIT ${RECORDS_PER_DELETION})`,
      datasets: sql`DELETE FROM datasets AS t
        WHERE is_deleted AND NOT EXISTS (SELECT 1 FROM dataset_records WHERE dataset_id = t.id)`,
      left: sql`SELECT 1 FROM datasets WHERE is_deleted LIMIT 1`,
    });
    if (left.length === 0) return false;
  }
  return true;
}
