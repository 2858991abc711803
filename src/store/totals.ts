import { COST_KEYS } from "../translate/cost.ts";
import { type RollUpSpan, SHARE_KEYS } from "../translate/roll-up.ts";
import { USAGE_KEYS } from "../translate/usage.ts";
import { BOUND_LIST, BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { abortIf, type Database } from "./database.ts";
import { touchTraces } from "./records.ts";
import { spans, traces } from "./schema.ts";

/** The columns of a trace that depend on all its spans at once. */
export const TOTALS_KEYS = [
  "spanCount",
  "hasOrphans",
  "unpricedCalls",
  "unattributedTokens",
  ...USAGE_KEYS,
  ...COST_KEYS,
] as const;

export type Totals = Pick<typeof traces.$inferSelect, (typeof TOTALS_KEYS)[number]>;

export interface TotalsSource {
  key: number;
  revision: number;
  spanCount: number;
  hasOrphans: boolean;
  /** Only the spans that have usage or a cost, and their ancestors. */
  spans: RollUpSpan[];
}

const totalsColumns = new Columns(traces, TOTALS_KEYS);
const rollUpColumns = new Columns(spans, [
  "traceKey",
  "spanId",
  "parentId",
  "name",
  "type",
  "model",
  "provider",
  "startNs",
  "endNs",
  "responseHash",
  "costIsStated",
  ...USAGE_KEYS,
  ...SHARE_KEYS,
]);
const shareColumns = new Columns(spans, SHARE_KEYS);

const SELECT_SHAPES = `
  SELECT t.key, t.revision,
    (SELECT count(*) FROM spans WHERE trace_key = t.key) AS spanCount,
    EXISTS (
      SELECT 1 FROM spans child WHERE trace_key = t.key AND parent_id IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM spans WHERE trace_key = t.key AND span_id = child.parent_id)
    ) AS hasOrphans
  FROM traces t WHERE t.key IN ${BOUND_LIST}`;

const SELECT_ROLL_UP_SPANS = `
  WITH RECURSIVE needed (trace_key, span_id) AS (
    SELECT trace_key, span_id FROM spans
    WHERE trace_key IN ${BOUND_LIST} AND coalesce(total_tokens, total_picodollars) IS NOT NULL
    UNION
    SELECT trace_key, parent_id FROM needed CROSS JOIN spans USING (trace_key, span_id)
    WHERE parent_id IS NOT NULL)
  SELECT ${rollUpColumns.select("s")}, s.revision <= t.archived_revision AS isArchived
  FROM needed CROSS JOIN spans s USING (trace_key, span_id) CROSS JOIN traces t ON t.key = s.trace_key`;

// Without the check of the revision, slow totals would overwrite those of a later write.
const UPDATE_TOTALS = `
  UPDATE traces SET totals_revision = revision,
    (${totalsColumns.names()}) = (${totalsColumns.fromJson("j.value")})
  FROM ${BOUND_ROWS} j
  WHERE traces.key = j.value ->> '$[#-2]' AND revision = j.value ->> '$[#-1]'`;

const UPDATE_SHARES = `
  UPDATE spans SET (${shareColumns.names()}) = (${shareColumns.fromJson("j.value")})
  FROM ${BOUND_ROWS} j
  WHERE trace_key = j.value ->> '$[#-2]' AND span_id = unhex(j.value ->> '$[#-3]')
    AND (SELECT revision FROM traces WHERE key = trace_key) = j.value ->> '$[#-1]'`;

/** Spelled as in the index `traces_stale`, or SQLite would not use it. */
const IS_STALE = "totals_revision < revision";

const STALE_TRACES = `traces INDEXED BY traces_stale
  WHERE experiment_id IN ${BOUND_LIST} AND ${IS_STALE}`;

/** A view whose calls abort while any totals of these experiments are stale. */
export function expectingFresh(db: Database, experimentIds: number[]): Database {
  const isAnyStale = `EXISTS (SELECT 1 FROM ${STALE_TRACES})`;
  return db.guardedBy(abortIf(db, isAnyStale, JSON.stringify(experimentIds)));
}

export function listStale(
  db: Database,
  experimentIds: number[],
  limit: number,
): Promise<{ key: number; spanCount: number }[]> {
  return db.all(
    db.statement(
      `SELECT key, span_count AS spanCount FROM ${STALE_TRACES} LIMIT ?2`,
      JSON.stringify(experimentIds),
      limit,
    ),
  );
}

export async function loadCountedSpans(db: Database, traceKey: number): Promise<RollUpSpan[]> {
  const statement = db.statement(
    `SELECT ${rollUpColumns.select("s")} FROM spans s WHERE trace_key = ?1 AND counted
     ORDER BY start_ns, span_id`,
    traceKey,
  );
  return (await db.all(statement)).map((row) => rollUpColumns.decode(row));
}

export async function loadTotalsSources(db: Database, keys: number[]): Promise<TotalsSource[]> {
  const list = JSON.stringify(keys);
  const [shapes, spanRows] = await db.batch([
    db.statement(SELECT_SHAPES, list),
    db.statement(SELECT_ROLL_UP_SPANS, list),
  ]);
  const byTrace = Map.groupBy(
    spanRows.map((row) => rollUpColumns.decode(row)),
    (span) => span.traceKey,
  );
  return shapes.map((shape) => ({
    ...(shape as Pick<TotalsSource, "key" | "revision" | "spanCount">),
    hasOrphans: shape.hasOrphans === 1,
    spans: byTrace.get(shape.key as number) ?? [],
  }));
}

export interface NewTotals {
  key: number;
  /** The revision that they were computed from. */
  revision: number;
  totals: Totals;
  changed: RollUpSpan[];
}

export async function saveTotals(db: Database, results: NewTotals[]): Promise<void> {
  const shares = results.flatMap(({ key, revision, changed }) =>
    changed.map((span) => shareColumns.encode(span, span.spanId, key, revision)),
  );
  const totals = results.map((each) => totalsColumns.encode(each.totals, each.key, each.revision));
  // A manifest holds the costs of its spans.
  const repriced = results.filter(({ changed }) => changed.some(({ isArchived }) => isArchived));
  const keys = JSON.stringify(repriced.map(({ key }) => key));
  await db.batch([
    ...(repriced.length > 0 ? touchTraces(db, `t.key IN ${BOUND_LIST}`, keys) : []),
    ...jsonBatches(shares).map((rows) => db.statement(UPDATE_SHARES, rows)),
    ...jsonBatches(totals).map((rows) => db.statement(UPDATE_TOTALS, rows)),
  ]);
}
