import { type SQL, sql } from "drizzle-orm";
import { touchRecords } from "../../ledger/records.ts";
import { idList } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";
import type { Results, Step } from "../../sql/steps.ts";

// A manifest holds a trace's tags, assessments, files and costs. So every edit of those must touch
// the manifests of the packs that hold the trace, for a pass to write them again.

/** The ranges `r` of the trace `t`, and the parts of one. They are stored as `ArchiveRange`. */
export const RANGES = sql`json_each(t.ranges) r`;
export const RANGE = {
  packId: sql`r.value ->> 0`,
  offset: sql`r.value ->> 1`,
  length: sql`r.value ->> 2`,
};

/** Selects the families of the packs that hold the traces `t` which match. */
export function familiesOfTraces(where: SQL): SQL {
  return sql`SELECT DISTINCT p.family FROM traces t CROSS JOIN ${RANGES}
    CROSS JOIN packs p ON p.id = ${RANGE.packId} WHERE ${where}`;
}

/** The steps that mark the traces `t` which match as edited. */
export function touchTraces(volume: Volume, where: SQL): SQL[] {
  const edited = sql`${where} AND ${volume.reaches(sql`t.experiment_id`)}`;
  // The edit count matters only if a manifest exists or is being uploaded. Skipping it otherwise
  // saves most edits a written row.
  const mayHaveManifest = sql`(t.ranges <> '[]' OR EXISTS (SELECT 1 FROM objects WHERE state <> 'live' AND kind = 'record'))`;
  return [
    sql`UPDATE traces AS t SET edits = edits + 1 WHERE ${edited} AND ${mayHaveManifest}`,
    touchRecords(familiesOfTraces(edited)),
  ];
}

/** A transaction that edits these traces, and so ends by touching them. */
export function editTraces<const S extends Record<string, Step>>(
  volume: Volume,
  operation: string,
  traceIds: string[],
  steps: S,
): Promise<Results<S>> {
  const touch = traceIds.length > 0 ? touchTraces(volume, hasTraceId([...new Set(traceIds)])) : [];
  return volume.transact(operation, { ...steps, touch }) as Promise<Results<S>>;
}

/** Holds for the traces `t` that have these IDs. */
export function hasTraceId(traceIds: string[]): SQL {
  const [only] = traceIds;
  return traceIds.length === 1
    ? sql`t.trace_id = unhex(${only})`
    : sql`t.trace_id IN ${idList(traceIds)}`;
}
