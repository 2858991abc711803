import { Fault } from "../../fault.ts";
import { limits } from "../../limits.ts";
import type { Filter } from "../../search/syntax.ts";
import type { Database } from "../database.ts";
import { Compiler } from "./compile.ts";
import type { Metric, View } from "./metric-views.ts";
import { TRACES } from "./trace-fields.ts";

/** D1 runs one query at a time, so a long range is read in slices, between which ingest goes on. */
const TRACES_PER_SLICE = 4000;
/** Slices double after this many, which keeps any range within an invocation's calls. */
const SLICES_PER_SIZE = 100;

export interface MetricQuery {
  experimentIds: number[];
  view: View;
  metric: Metric;
  dimensions: string[];
  filter: Filter;
  /** On the start of the trace, both inclusive. */
  startMs: number;
  endMs: number;
  bucketMs: number | undefined;
  /** Whether each distinct value gets a cell of its own. */
  byValue: boolean;
}

/** Some rows of one group. Cells merge, so slices can be read apart. */
export interface Cell {
  /** The bucket, if there are any, and then each dimension. */
  group: (string | number)[];
  count: number;
  sum: number;
  min: number;
  max: number;
}

export function tooManyCells(): Fault {
  return new Fault(
    "invalid",
    `This query has more than ${limits.metricCells} distinct values. Ask for a shorter time range.`,
  );
}

export async function* readCells(db: Database, query: MetricQuery): AsyncGenerator<Cell[]> {
  const { view, metric, bucketMs, byValue, endMs } = query;
  const compiler = new Compiler(TRACES);
  const { bindings } = compiler;
  const { may, check } = compiler.compile(query.filter, view.scope);
  if (check !== undefined) {
    throw new Fault(
      "invalid",
      "The filters of a metric cannot have patterns or read span content.",
    );
  }
  const experiments = bindings.table([...new Set(query.experimentIds)]);
  const dimensions = query.dimensions.map((name) => view.dimensions.get(name)?.(bindings));
  const size = bucketMs && bindings.value(bucketMs);
  const group = [...(size ? [`${view.timeMs} / ${size} * ${size}`] : []), ...dimensions];
  const names = group.map((_, index) => `group${index}`);
  const groupBy = [...names, ...(byValue ? ["figure"] : [])];

  // The slice starts at `?2`, and holds the traces of that millisecond however many they are.
  const sliceEnd = `coalesce((
    SELECT min((SELECT start_ms FROM traces WHERE experiment_id = experiment.value
      AND start_ms BETWEEN ?2 AND ?3 ORDER BY start_ms LIMIT 1 OFFSET ?4))
    FROM ${experiments} experiment), ?3)`;
  const cells = `
    SELECT json_array(${names.join()}) AS "group",
      count(*) AS count, total(figure) AS sum, min(figure) AS min, max(figure) AS max
    FROM (
      SELECT ${[...group.map((sql, index) => `${sql} AS ${names[index]}`), `${metric.sql} AS figure`].join()}
      FROM ${experiments} experiment CROSS JOIN traces t
        ${view.scope ? `CROSS JOIN ${view.scope.rows} AND` : "WHERE"}
        t.experiment_id = experiment.value AND t.start_ms BETWEEN ?2 AND ${sliceEnd} AND ${may})
    WHERE ${[...names, "figure"].map((name) => `${name} IS NOT NULL`).join(" AND ")}
    GROUP BY ${groupBy.join() || "NULL"} LIMIT ${limits.metricCells + 1}`;

  for (let startMs = query.startMs, slice = 0; startMs <= endMs; slice++) {
    const values = [bindings.json, startMs, endMs, TRACES_PER_SLICE << (slice / SLICES_PER_SIZE)];
    const [rows, [end]] = await db.batch([
      db.statement(cells, ...values),
      db.statement(`SELECT ${sliceEnd} AS ms`, ...values),
    ]);
    if (rows.length > limits.metricCells) throw tooManyCells();
    yield rows.map((row) => ({ ...row, group: JSON.parse(row.group as string) }) as Cell);
    startMs = (end?.ms as number) + 1;
  }
}
