import { BOUND_LIST } from "./columns.ts";
import { asContentRefs, type ContentRef, contentOfTrace, listContentsSql } from "./contents.ts";
import type { Database } from "./database.ts";
import type { ExperimentTag } from "./experiments.ts";
import { STAGE } from "./schema.ts";
import { asSpanRefs, SPAN_REF, type SpanRef } from "./snapshot.ts";
import { decodeTraces, type StoredTrace, selectForManifest } from "./traces.ts";

// What the archive pass reads: the content that is still in D1.

const IS_WAITING = `stage = ${STAGE.waiting}`;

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
        (SELECT min(received_ms) FROM traces WHERE experiment_id = e.id AND ${IS_WAITING}) AS oldestMs
      FROM experiments e WHERE NOT is_purged ORDER BY oldestMs`),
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
         coalesce(length(stated_tags), 0) + coalesce(length(metadata), 0) +
         (SELECT total(length(key) + length(value)) FROM labels WHERE trace_id = t.trace_id) +
         (SELECT total(length(value) + length(metadata) + coalesce(length(rationale), 0) +
            coalesce(length(error), 0)) FROM assessments WHERE trace_id = t.trace_id) AS bytes
       FROM traces t WHERE experiment_id = ?1 AND ${IS_WAITING} AND received_ms <= ?2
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
  const [contentRows, traceRows] = await db.batch([
    db.statement(`${listContentsSql(where)} LIMIT ?2`, list, maxContents),
    selectForManifest(db, keys),
  ]);
  return { traces: decodeTraces(traceRows), contents: asContentRefs(contentRows) };
}

/** The spans whose winning copy is in the given revisions of each trace. */
export async function loadWinners(
  db: Database,
  revisions: [traceKey: number, first: number, last: number][],
): Promise<SpanRef[]> {
  const statement = db.statement(
    `SELECT ${SPAN_REF} FROM json_each(?1) j CROSS JOIN spans s
     ON s.trace_key = j.value ->> 0 AND s.revision BETWEEN j.value ->> 1 AND j.value ->> 2`,
    JSON.stringify(revisions),
  );
  return asSpanRefs(await db.all(statement));
}

/** Passes leave these traces alone from now on, unless another pass has moved them meanwhile. */
export async function markUnarchivable(db: Database, traces: StoredTrace[]): Promise<void> {
  if (traces.length === 0) return;
  await db.all(
    db.statement(
      `UPDATE traces SET archival_failed = true FROM json_each(?1) j
       WHERE traces.key = j.value ->> 0 AND archived_revision = j.value ->> 1`,
      JSON.stringify(traces.map(({ key, archivedRevision }) => [key, archivedRevision])),
    ),
  );
}

export async function retryArchival(db: Database, { key }: StoredTrace): Promise<void> {
  await db.all(db.statement("UPDATE traces SET archival_failed = false WHERE key = ?1", key));
}
