import { type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { limits } from "../../../model/limits.ts";
import { TRACE_DIMENSIONS } from "../../../model/trace-keys.ts";
import { modelFamily } from "../../../translate/model-family.ts";
import type { Metric, View } from "./metric-views.ts";
import { SPAN_SQL, SPANS } from "./span-fields.ts";
import { TRACES } from "./trace-fields.ts";

/** What a metric's rows are grouped by. */
export interface Dimension {
  name: string;
  /** Rows where this is null are left out. */
  sql: SQL;
  /** Gives the name of a value's group, where that is not the value itself. */
  groupOf?(value: string): string;
}

type Grouping = Omit<Dimension, "name">;

const KEYED = /^(?:tag|metadata)\./;

/** Only the views whose rows are spans have these. */
const OF_MODEL = new Map<string, Grouping>([
  ["model", { sql: orEmpty(SPAN_SQL.model) }],
  ["model_family", { sql: orEmpty(SPAN_SQL.model), groupOf: modelFamily }],
  ["provider", { sql: orEmpty(SPAN_SQL.provider) }],
]);

/** Rows without a value form the group "", since MLflow's clients would refuse a null. */
function orEmpty(value: SQL): SQL {
  return sql`coalesce(${value}, '')`;
}

/** `metrics` are those that the query asks for. */
export function dimensionOf(view: View, name: string, metrics: Metric[]): Dimension {
  return { name, ...groupingOf(view, name, metrics) };
}

function groupingOf(view: View, name: string, metrics: Metric[]): Grouping {
  // MLflow leaves out the rows that have no value of its dimension. So do we, unless that hides spend.
  const mlflows = view.dimensions.get(name)?.();
  if (mlflows) return { sql: metrics.some(({ isSpend }) => isSpend) ? orEmpty(mlflows) : mlflows };

  const isOfTrace = TRACE_DIMENSIONS.includes(name) || KEYED.test(name);
  const field = isOfTrace ? TRACES.find(name, { longFields: 0 })?.sql : undefined;
  // A tag can have 8,000 characters, and the groups of one slice must fit in an answer from D1.
  if (field) return { sql: orEmpty(sql`substr(${field}, 1, ${limits.keyChars})`) };

  const ofModel = view.children === SPANS ? OF_MODEL : new Map<string, Grouping>();
  const dimension = ofModel.get(name);
  if (dimension) return dimension;
  const names = [...view.dimensions.keys(), ...ofModel.keys(), ...TRACE_DIMENSIONS].join(", ");
  throw new Fault(
    "invalid",
    `A dimension of this view must be one of ${names}, tag.<key> and metadata.<key>.`,
  );
}
