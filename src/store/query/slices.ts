import type { Database, Row } from "../database.ts";

// D1 runs one query at a time. A query that may have to look at all of an experiment's rows is
// therefore run on one slice of time after another, between which ingest goes on.

const ROWS_PER_SLICE = 4000;
/** For a query that finds nearly all that it needs in the index. */
const LIGHT_ROWS_PER_SLICE = 16_000;
const SPANS_PER_SLICE = 40_000;
/** Slices double after this many, which keeps any range within an invocation's calls. */
const SLICES_PER_SIZE = 100;

/** On the start of a row, both inclusive. */
export interface Range {
  fromMs: number;
  toMs: number;
}

export interface SlicedQuery extends Range {
  /** It must have an index on experiment and start. */
  table: string;
  /** SQL for a table of experiment IDs. */
  experiments: string;
  descending: boolean;
  /** What the query's time grows with. */
  reads: "index" | "rows" | "spans";
  /** Gives the query, from the bounds of a slice as they go after BETWEEN. */
  sql(bounds: string): string;
  /** For `?1`, and from `?6` on. */
  values: [string, ...(string | number)[]];
}

export interface Slice {
  rows: Row[];
  /** A slice holds all the rows of its last millisecond, however many they are. */
  lastMs: number;
  isLast: boolean;
}

/** `?2` and `?3` bound what is left to read, `?4` a slice's rows and `?5` its spans. */
function sliceSql(query: SlicedQuery): { edge: string; bounds: string } {
  const { table, experiments, descending } = query;
  const [nearest, direction, farthest] = descending ? ["max", "DESC", "?2"] : ["min", "ASC", "?3"];
  const upTo = (ms: string): string => (descending ? `${ms} AND ?3` : `?2 AND ${ms}`);
  const last = `coalesce((
    SELECT ${nearest}((SELECT start_ms FROM ${table} WHERE experiment_id = experiment.value
      AND start_ms BETWEEN ?2 AND ?3 ORDER BY start_ms ${direction} LIMIT 1 OFFSET ?4))
    FROM ${experiments} experiment), ${farthest})`;
  const spans = `(SELECT total(span_count) FROM ${experiments} experiment CROSS JOIN traces
    ON experiment_id = experiment.value AND start_ms BETWEEN ${upTo("ms")})`;
  const edge = `SELECT ms, ${query.reads === "spans" ? spans : 0} / ?5 AS load
    FROM (SELECT ${last} AS ms LIMIT 1 OFFSET 0)`;
  // A slice of too many spans gets no bound, and so no rows.
  return { edge, bounds: upTo(`(SELECT ms FROM (${edge}) WHERE load <= 1 OR ?4 = 0)`) };
}

export async function* readSlices(db: Database, query: SlicedQuery): AsyncGenerator<Slice> {
  const [first, ...more] = query.values;
  const { edge, bounds } = sliceSql(query);
  const sql = query.sql(bounds);
  const usualRows = query.reads === "index" ? LIGHT_ROWS_PER_SLICE : ROWS_PER_SLICE;

  let fittingRows = usualRows;
  for (let { fromMs, toMs } = query, call = 0; fromMs <= toMs; call++) {
    const scale = 1 << (call / SLICES_PER_SIZE);
    const rowCount = Math.floor(Math.min(fittingRows, usualRows * scale));
    const values = [first, fromMs, toMs, rowCount, SPANS_PER_SLICE * scale];
    const [rows, [found]] = await db.batch([
      db.statement(sql, ...values, ...more),
      db.statement(edge, ...values),
    ]);
    const { ms: lastMs, load } = found as { ms: number; load: number };
    // Aims short of the limit, as the next traces may be larger.
    fittingRows = ((rowCount + 1) * 0.8) / load;
    if (load > 1 && rowCount > 0) {
      fittingRows = Math.min(fittingRows, rowCount / 2);
      continue;
    }
    if (query.descending) toMs = lastMs - 1;
    else fromMs = lastMs + 1;
    yield { rows, lastMs, isLast: fromMs > toMs };
  }
}
