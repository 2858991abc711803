import { Fault } from "../../fault.ts";
import { sumOf } from "../../group.ts";
import { limits } from "../../limits.ts";
import type { Filter } from "../../search/syntax.ts";
import type { Database } from "../database.ts";
import { Compiler } from "./compile.ts";
import type { Metric, View } from "./metric-views.ts";
import { readSlices } from "./slices.ts";
import { SPANS } from "./span-fields.ts";
import { TRACES } from "./trace-fields.ts";

/** This keeps a slice's answer within what D1 returns. */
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

  const columns = [
    ...group.map((sql, index) => `${sql} AS ${names[index]}`),
    `${metric.sql} AS figure`,
    ...(byValue ? [`${view.part} AS part`] : []),
  ];
  const keys = byValue ? [...names, "part"] : names;

  // The OFFSET keeps the queries apart. Merged, they would read every column that a figure names.
  const sql = (bounds: string): string => `
    SELECT json_array(${names.join()}) AS "group",
      count(*) AS count, total(figure) AS sum, min(figure) AS min, max(figure) AS max,
      ${byValue ? `json_group_array(${EXACT_FIGURE})` : "'[]'"} AS "values"
    FROM (
      SELECT ${columns.join()} FROM ${experiments} experiment CROSS JOIN traces t
        ${view.scope ? `CROSS JOIN ${view.scope.rows} AND` : "WHERE"}
        t.experiment_id = experiment.value AND t.start_ms BETWEEN ${bounds} AND +(${may})
        AND figure IS NOT NULL
      LIMIT ${byValue ? VALUES_PER_SLICE + 1 : -1} OFFSET 0)
    GROUP BY ${keys.join() || "NULL"} LIMIT ${limits.metricCells + 1}`;

  const isPlain = view.scope === undefined && compiler.isUnused;
  const readsSpans = view.scope === SPANS || compiler.reads(SPANS);
  for await (const { rows } of readSlices(db, {
    table: "traces",
    experiments,
    fromMs,
    toMs,
    descending: false,
    reads: readsSpans ? "spans" : isPlain ? "index" : "rows",
    sql,
    values: [bindings.json],
  })) {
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
    yield cells.filter(({ group }) => group.every((value) => value !== null));
  }
}
