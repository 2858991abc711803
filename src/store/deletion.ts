import { BELIEVABLE_MS } from "../duration.ts";
import { BOUND_LIST } from "./columns.ts";
import { contentOfTrace } from "./contents.ts";
import type { Database } from "./database.ts";
import { condemnFilesSql } from "./files.ts";
import { CATALOG, dropRecords, familiesOfTraces, touchSql } from "./records.ts";
import { STAGE } from "./schema.ts";
import { insertTombstonesSql } from "./tombstones.ts";

export interface Doomed {
  key: number;
  spanCount: number;
}

export type Selection =
  | { experimentId: number; traceIds: string[] }
  | { experimentId: number; untilMs: number }
  /** Those that expired, and those of purged experiments. */
  | { receivedUntilMs: number };

/** A query for the selected traces `t`, with the selection as JSON in `?2`. */
function selected(selection: Selection): string {
  if ("traceIds" in selection) {
    return `traces t WHERE +t.experiment_id = ?2 ->> 'experimentId'
      AND t.trace_id IN (SELECT unhex(value) FROM json_each(?2, '$.traceIds'))`;
  }
  if ("untilMs" in selection) {
    // A trace without a believable start is as old as its arrival, unless the caller's time is no
    // more believable.
    return `traces t WHERE t.experiment_id = ?2 ->> 'experimentId' AND t.start_ms <= ?2 ->> 'untilMs'
      AND (t.start_ms >= ${BELIEVABLE_MS.from} OR ?2 ->> 'untilMs' < ${BELIEVABLE_MS.from}
        OR t.received_ms <= ?2 ->> 'untilMs')`;
  }
  return `experiments e CROSS JOIN traces t
    WHERE t.experiment_id = e.id AND t.stage IN (${Object.values(STAGE)})
      AND t.received_ms <= iif(e.is_purged, ${Number.MAX_SAFE_INTEGER}, ?2 ->> 'receivedUntilMs')`;
}

export function listDoomed(db: Database, selection: Selection, limit: number): Promise<Doomed[]> {
  const order = "untilMs" in selection ? "ORDER BY t.start_ms" : "";
  return db.all(
    db.statement(
      `SELECT t.key, t.span_count AS spanCount FROM ${selected(selection)} ${order} LIMIT ?1`,
      limit,
      JSON.stringify(selection),
    ),
  );
}

/** A trace may have had a span since it was listed. */
const IS_CHOSEN = `t.key IN ${BOUND_LIST} AND (t.received_ms <= coalesce(?2 ->> 'receivedUntilMs', t.received_ms)
  OR (SELECT is_purged FROM experiments WHERE id = t.experiment_id))`;
const CONTENT = `traces t CROSS JOIN contents c ON ${contentOfTrace()} WHERE ${IS_CHOSEN}`;
const chosen = (column: string): string => `SELECT ${column} FROM traces t WHERE ${IS_CHOSEN}`;

/** Packs and manifests that are being uploaded, or that a pass left behind, may hold any trace. */
const IS_UNSURE = `state <> 'live' AND kind <> 'file' AND family NOT GLOB 'catalog/*'
  AND CAST(family AS INTEGER) IN (${chosen("t.experiment_id")})`;

const DELETE_TRACES = [
  insertTombstonesSql(
    chosen("lower(hex(t.trace_id)) AS value"),
    `SELECT family, archive_url FROM objects WHERE family IN (${familiesOfTraces(IS_CHOSEN)})
     UNION SELECT family, archive_url FROM objects WHERE ${IS_UNSURE}`,
    "?2 ->> 'nowMs'",
  ),
  `UPDATE objects SET state = 'condemned' WHERE ${IS_UNSURE} AND state = 'pending'`,
  touchSql(familiesOfTraces(IS_CHOSEN)),
  condemnFilesSql(chosen("'tr-' || lower(hex(t.trace_id)) AS value")),
  `DELETE FROM content_parts WHERE upload_id IN (SELECT c.upload_id FROM ${CONTENT})`,
  `DELETE FROM contents WHERE id IN (SELECT c.id FROM ${CONTENT})`,
  `DELETE FROM spans WHERE trace_key IN (${chosen("t.key")})`,
  `DELETE FROM assessments WHERE trace_id IN (${chosen("t.trace_id")})`,
  `DELETE FROM labels WHERE trace_id IN (${chosen("t.trace_id")})`,
  `DELETE FROM traces WHERE key IN (${chosen("t.key")}) RETURNING 1`,
];

/**
 * Deletes the traces and all that depends on them in one transaction, which also notes what the
 * bucket must forget. Gives how many there were.
 */
export async function deleteTraceRows(
  db: Database,
  selection: Selection,
  traces: Doomed[],
): Promise<number> {
  const keys = JSON.stringify(traces.map(({ key }) => key));
  const data = JSON.stringify({ ...selection, traceIds: undefined, nowMs: Date.now() });
  const results = await db.batch(DELETE_TRACES.map((sql) => db.statement(sql, keys, data)));
  return results.flat().length;
}

/** Deletes some runs of purged experiments. Gives how many. */
export async function deleteAbandonedRuns(db: Database, limit: number): Promise<number> {
  const runs = `SELECT r.id AS value FROM experiments e CROSS JOIN runs r
    WHERE e.is_purged AND r.experiment_id = e.id ORDER BY r.id LIMIT ?1`;
  const results = await db.batch([
    ...dropRecords(db, `SELECT '${CATALOG.runs}' || value FROM (${runs})`, limit),
    ...[
      condemnFilesSql(runs),
      `DELETE FROM run_metrics WHERE run_id IN (${runs})`,
      `DELETE FROM runs WHERE id IN (${runs}) RETURNING 1`,
    ].map((sql) => db.statement(sql, limit)),
  ]);
  return results.flat().length;
}
