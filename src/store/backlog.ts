import { BOUND_LIST } from "./columns.ts";
import { asContentRefs, type ContentRef, contentOfTrace, listContentsSql } from "./contents.ts";
import type { Database } from "./database.ts";
import type { ExperimentTag } from "./experiments.ts";
import { asSpanRefs, type SpanRef, spanRefColumns } from "./snapshot.ts";
import { decodeTraces, type StoredTrace, selectTraces } from "./traces.ts";

// What the archive pass reads: the content that is still in D1.

/** Spelled as in the index `traces_unarchived`, or SQLite would not use it. */
const UNARCHIVED = "revision > archived_revision";

export interface Backlog {
  experimentId: number;
  /** When the longest-quiet trace with content in D1 was last written. */
  oldestMs: number | null;
  tags: ExperimentTag[];
}

export interface DueTrace {
  key: number;
  spanCount: number;
  /** Of its content in D1, before compression, and of the text that its manifest entry holds. */
  bytes: number;
}

/** Every experiment that has content in D1 or one of these tags, oldest content first. */
export async function listBacklogs(db: Database, tagKeys: string[]): Promise<Backlog[]> {
  const [experiments, tags] = await db.batch([
    db.statement(`
      SELECT id AS experimentId,
        (SELECT min(received_ms) FROM traces WHERE experiment_id = e.id AND ${UNARCHIVED}) AS oldestMs
      FROM experiments e ORDER BY oldestMs`),
    db.statement(
      `SELECT experiment_id AS experimentId, key, value, set_ms AS setMs FROM experiment_tags
       WHERE key IN ${BOUND_LIST}`,
      JSON.stringify(tagKeys),
    ),
  ]);
  const byExperiment = Map.groupBy(tags as ExperimentTag[], (tag) => tag.experimentId);
  return (experiments as Omit<Backlog, "tags">[])
    .map((backlog) => ({ ...backlog, tags: byExperiment.get(backlog.experimentId) ?? [] }))
    .filter((backlog) => backlog.oldestMs !== null || backlog.tags.length > 0);
}

export function listDueTraces(
  db: Database,
  experimentId: number,
  cutoffMs: number,
  limit: number,
): Promise<DueTrace[]> {
  return db.all(
    db.statement(
      `SELECT key, span_count AS spanCount,
         (SELECT total(raw_size) FROM contents c WHERE ${contentOfTrace()}) + length(tags) +
         (SELECT total(length(value) + length(metadata) + coalesce(length(rationale), 0) +
            coalesce(length(error), 0)) FROM assessments WHERE trace_id = t.trace_id) AS bytes
       FROM traces t WHERE experiment_id = ?1 AND ${UNARCHIVED} AND received_ms <= ?2
       ORDER BY received_ms LIMIT ?3`,
      experimentId,
      cutoffMs,
      limit,
    ),
  );
}

/** The traces and, as of the same moment, their first `maxContents` content rows. */
export async function loadUnarchived(
  db: Database,
  keys: number[],
  maxContents: number,
): Promise<{ traces: StoredTrace[]; contents: ContentRef[] }> {
  const list = JSON.stringify(keys);
  const where = `t.key IN ${BOUND_LIST}`;
  const [contentRows, ...traceRows] = await db.batch([
    db.statement(`${listContentsSql(where)} LIMIT ?2`, list, maxContents),
    ...selectTraces(db, where, list),
  ]);
  return { traces: decodeTraces(traceRows), contents: asContentRefs(contentRows) };
}

/** The spans whose winning copy is in the given revisions of each trace. */
export async function loadWinners(
  db: Database,
  revisions: [traceKey: number, first: number, last: number][],
): Promise<SpanRef[]> {
  const statement = db.statement(
    `SELECT ${spanRefColumns.select("s")} FROM json_each(?1) j CROSS JOIN spans s
     ON s.trace_key = j.value ->> 0 AND s.revision BETWEEN j.value ->> 1 AND j.value ->> 2`,
    JSON.stringify(revisions),
  );
  return asSpanRefs(await db.all(statement));
}
