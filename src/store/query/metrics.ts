import { Fault } from "../../fault.ts";
import { limits } from "../../limits.ts";
import type { Filter } from "../../search/syntax.ts";
import type { Database } from "../database.ts";
import { Compiler } from "./compile.ts";
import type { Metric, View } from "./metric-views.ts";
import { readSlices } from "./slices.ts";
import { TRACES } from "./trace-fields.ts";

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
  const { view, metric, bucketMs, byValue, startMs: fromMs, endMs: toMs } = query;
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

  const sql = (bounds: string): string => `
    SELECT json_array(${names.join()}) AS "group",
      count(*) AS count, total(figure) AS sum, min(figure) AS min, max(figure) AS max
    FROM (
      SELECT ${[...group.map((sql, index) => `${sql} AS ${names[index]}`), `${metric.sql} AS figure`].join()}
      FROM ${experiments} experiment CROSS JOIN traces t
        ${view.scope ? `CROSS JOIN ${view.scope.rows} AND` : "WHERE"}
        t.experiment_id = experiment.value AND t.start_ms BETWEEN ${bounds} AND +(${may}))
    WHERE ${[...names, "figure"].map((name) => `${name} IS NOT NULL`).join(" AND ")}
    GROUP BY ${groupBy.join() || "NULL"} LIMIT ${limits.metricCells + 1}`;

  const slicing = { table: "traces", experiments, fromMs, toMs, descending: false };
  for await (const { rows } of readSlices(db, { ...slicing, sql, values: [bindings.json] })) {
    if (rows.length > limits.metricCells) throw tooManyCells();
    yield rows.map((row) => ({ ...row, group: JSON.parse(row.group as string) }) as Cell);
  }
}
