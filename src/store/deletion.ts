import { BOUND_LIST } from "./columns.ts";
import { contentOfTrace } from "./contents.ts";
import type { Database } from "./database.ts";
import { dropFiles } from "./files.ts";

export interface Doomed {
  key: number;
  traceId: string;
  spanCount: number;
}

export type Selection = { experimentId: number } & ({ traceIds: string[] } | { untilMs: number });

/** Oldest first. */
export function listDoomed(db: Database, selection: Selection, limit: number): Promise<Doomed[]> {
  const [where, value] =
    "traceIds" in selection
      ? [
          "+experiment_id = ?1 AND trace_id IN (SELECT unhex(value) FROM json_each(?2))",
          JSON.stringify(selection.traceIds),
        ]
      : ["experiment_id = ?1 AND start_ms <= ?2", selection.untilMs];
  return db.all(
    db.statement(
      `SELECT key, lower(hex(trace_id)) AS traceId, span_count AS spanCount FROM traces
       WHERE ${where} ORDER BY start_ms LIMIT ?3`,
      selection.experimentId,
      value,
      limit,
    ),
  );
}

const CHOSEN = `t.key IN ${BOUND_LIST}`;
const CONTENT = `traces t CROSS JOIN contents c ON ${contentOfTrace()} WHERE ${CHOSEN}`;
const THEIRS = `trace_id IN (SELECT trace_id FROM traces t WHERE ${CHOSEN})`;
const OWNED = `owner IN (SELECT 'tr-' || lower(hex(trace_id)) FROM traces t WHERE ${CHOSEN})`;

/** Deletes the traces and all that depends on them, in one transaction. Gives how many there were. */
export async function deleteTraceRows(db: Database, traces: Doomed[]): Promise<number> {
  const keys = JSON.stringify(traces.map(({ key }) => key));
  const results = await db.batch([
    ...dropFiles(db, OWNED, keys),
    ...[
      `DELETE FROM content_parts WHERE upload_id IN (SELECT c.upload_id FROM ${CONTENT})`,
      `DELETE FROM contents WHERE id IN (SELECT c.id FROM ${CONTENT})`,
      `DELETE FROM spans WHERE trace_key IN ${BOUND_LIST}`,
      `DELETE FROM assessments WHERE ${THEIRS}`,
      `DELETE FROM labels WHERE ${THEIRS}`,
      `DELETE FROM traces WHERE key IN ${BOUND_LIST} RETURNING 1`,
    ].map((sql) => db.statement(sql, keys)),
  ]);
  return results.flat().length;
}
