import { Fault } from "../../fault.ts";
import { sumOf } from "../../group.ts";
import { limits } from "../../limits.ts";
import type { Filter } from "../../search/syntax.ts";
import type { Database } from "../database.ts";
import { Compiler } from "./compile.ts";
import type { Metric, View } from "./metric-views.ts";
import { readSlices } from "./slices.ts";
import { TRACES } from "./trace-fields.ts";

/** These keep a row, and a slice's answer, within what D1 returns. */
const VALUES_PER_CELL = 1024;
const VALUES_PER_SLICE = 1_000_000;

/** SQLite's JSON would round a double to 15 digits. */
const EXACT_FIGURE = "iif(typeof(figure) = 'real', json(format('%!.17g', figure)), figure)";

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
  /** Whether cells list their values. */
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
  values: number[];
}

export function tooManyCells(): Fault {
  return new Fault(
    "invalid",
    "This query has too many groups or values. Ask for a shorter time range.",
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

  const figures = (bounds: string): string => `
    SELECT * FROM (
      SELECT ${[...group.map((sql, index) => `${sql} AS ${names[index]}`), `${metric.sql} AS figure`].join()}
      FROM ${experiments} experiment CROSS JOIN traces t
        ${view.scope ? `CROSS JOIN ${view.scope.rows} AND` : "WHERE"}
        t.experiment_id = experiment.value AND t.start_ms BETWEEN ${bounds} AND +(${may}))
    WHERE ${[...names, "figure"].map((name) => `${name} IS NOT NULL`).join(" AND ")}`;
  const numbered = (bounds: string): string => `
    SELECT *, row_number() OVER () / ${VALUES_PER_CELL} AS part
    FROM (${figures(bounds)} LIMIT ${VALUES_PER_SLICE + 1})`;
  const sql = (bounds: string): string => `
    SELECT json_array(${names.join()}) AS "group",
      count(*) AS count, total(figure) AS sum, min(figure) AS min, max(figure) AS max,
      ${byValue ? `json_group_array(${EXACT_FIGURE})` : "'[]'"} AS "values"
    FROM (${(byValue ? numbered : figures)(bounds)})
    GROUP BY ${[...names, byValue ? "part" : "NULL"].join()} LIMIT ${limits.metricCells + 1}`;

  const slicing = { table: "traces", experiments, fromMs, toMs, descending: false };
  for await (const { rows } of readSlices(db, { ...slicing, sql, values: [bindings.json] })) {
    const cells = rows.map(
      (row) =>
        ({
          ...row,
          group: JSON.parse(row.group as string),
          values: JSON.parse(row.values as string),
        }) as Cell,
    );
    const listed = sumOf(cells, ({ values }) => values.length);
    if (cells.length > limits.metricCells || listed > VALUES_PER_SLICE) throw tooManyCells();
    yield cells;
  }
}
