import type { Database, Row } from "../database.ts";

// D1 runs one query at a time. A query that may have to look at all of an experiment's rows is
// therefore run on one slice of time after another, between which ingest goes on.

const ROWS_PER_SLICE = 4000;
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
  /** Gives the query, from the bounds of a slice as they go after BETWEEN. */
  sql(bounds: string): string;
  /** For `?1`, and from `?5` on. */
  values: [string, ...(string | number)[]];
}

export interface Slice {
  rows: Row[];
  /** A slice holds all the rows of its last millisecond, however many they are. */
  lastMs: number;
  isLast: boolean;
}

export async function* readSlices(db: Database, query: SlicedQuery): AsyncGenerator<Slice> {
  const { table, experiments, descending } = query;
  const [first, ...more] = query.values;
  const [nearest, direction, farthest] = descending ? ["max", "DESC", "?2"] : ["min", "ASC", "?3"];
  const last = `coalesce((
    SELECT ${nearest}((SELECT start_ms FROM ${table} WHERE experiment_id = experiment.value
      AND start_ms BETWEEN ?2 AND ?3 ORDER BY start_ms ${direction} LIMIT 1 OFFSET ?4))
    FROM ${experiments} experiment), ${farthest})`;
  const sql = query.sql(descending ? `${last} AND ?3` : `?2 AND ${last}`);

  for (let { fromMs, toMs } = query, slice = 0; fromMs <= toMs; slice++) {
    const values = [first, fromMs, toMs, ROWS_PER_SLICE << (slice / SLICES_PER_SIZE)];
    const [rows, [edge]] = await db.batch([
      db.statement(sql, ...values, ...more),
      db.statement(`SELECT ${last} AS ms`, ...values),
    ]);
    const lastMs = edge?.ms as number;
    if (descending) toMs = lastMs - 1;
    else fromMs = lastMs + 1;
    yield { rows, lastMs, isLast: fromMs > toMs };
  }
}
