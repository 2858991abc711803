import { COST_KEYS } from "../translate/cost.ts";
import type { RollUpSpan } from "../translate/roll-up.ts";
import { USAGE_KEYS } from "../translate/usage.ts";
import { BOUND_LIST, BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import type { Database } from "./database.ts";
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
  "type",
  "model",
  "provider",
  "startNs",
  ...USAGE_KEYS,
  ...COST_KEYS,
]);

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
  SELECT ${rollUpColumns.select("s")} FROM needed CROSS JOIN spans s USING (trace_key, span_id)`;

// Without the check of the revision, slow totals would overwrite those of a later write.
const UPDATE_TOTALS = `
  UPDATE traces SET totals_revision = revision,
    (${totalsColumns.names()}) = (${totalsColumns.fromJson("j.value")})
  FROM ${BOUND_ROWS} j
  WHERE traces.key = j.value ->> '$[#-2]' AND revision = j.value ->> '$[#-1]'`;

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

export async function saveTotals(
  db: Database,
  results: { key: number; revision: number; totals: Totals }[],
): Promise<void> {
  const rows = results.map(({ key, revision, totals }) => [
    ...totalsColumns.encode(totals),
    key,
    revision,
  ]);
  await db.batch(jsonBatches(rows).map((batch) => db.statement(UPDATE_TOTALS, batch)));
}
