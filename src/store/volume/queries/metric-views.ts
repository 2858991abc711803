import { type SQL, sql } from "drizzle-orm";
import { COST_KEYS, COST_NAMES, type CostKey, PICO } from "../../../model/cost.ts";
import { TAGS } from "../../../model/trace-keys.ts";
import { USAGE_KEYS, USAGE_NAMES, type UsageKey } from "../../../model/usage.ts";
import type { ChildRows } from "../../sql/search/condition.ts";
import { START } from "../../sql/search/start-range.ts";
import { ASSESSMENT_SQL, ASSESSMENTS } from "./assessment-fields.ts";
import { SPAN_SQL, SPANS, spanFigure } from "./span-fields.ts";
import { currentState, DURATION_MS, tagValue, traceFigure } from "./trace-fields.ts";

export interface Metric {
  /** Rows where this is null are left out. */
  sql: SQL;
  /** How many stored units make one of the user's. */
  scale?: number;
  /**
   * Set if the metric is a count of rows or of distinct values, which has no sum or percentiles.
   */
  counts?: "rows" | "distinct";
}

/** What a metric query counts: traces, their spans or their assessments. */
export interface View {
  /** Absent where the rows are the traces. */
  children?: ChildRows;
  timeMs: SQL;
  /**
   * Splits a group's rows into parts, so that each part's list of values fits a row of a result.
   */
  part: SQL;
  metrics: Map<string, Metric>;
  dimensions: Map<string, () => SQL>;
}

const COUNT: Metric = { sql: sql`1`, counts: "rows" };

function figures(figureOf: (key: UsageKey | CostKey) => SQL): [string, Metric][] {
  return [
    ...USAGE_KEYS.map((key): [string, Metric] => [USAGE_NAMES[key], { sql: figureOf(key) }]),
    ...COST_KEYS.map((key): [string, Metric] => [
      COST_NAMES[key],
      { sql: figureOf(key), scale: PICO },
    ]),
  ];
}

const ASSESSMENT_AS_NUMBER = sql`CASE
  WHEN a.value = 'true' OR lower(trim(${ASSESSMENT_SQL.text})) = 'yes' THEN 1
  WHEN a.value = 'false' OR lower(trim(${ASSESSMENT_SQL.text})) = 'no' THEN 0
  ELSE ${ASSESSMENT_SQL.number} END`;

export const VIEWS = {
  TRACES: {
    timeMs: START,
    part: sql`t.key >> 10`,
    metrics: new Map([
      ["trace_count", COUNT],
      ["session_count", { sql: sql`t.session`, counts: "distinct" }],
      ["latency", { sql: DURATION_MS }],
      ...figures(traceFigure),
    ]),
    dimensions: new Map([
      ["trace_name", () => tagValue(TAGS.name)],
      ["trace_status", currentState],
    ]),
  },
  SPANS: {
    children: SPANS,
    timeMs: sql`s.start_ns / 1000000`,
    part: sql`(t.key >> 10 << 32) + s.checksum % (1 + t.span_count / 64)`,
    metrics: new Map([
      ["span_count", COUNT],
      ["latency", { sql: sql`${SPAN_SQL.durationNs} / 1000000` }],
      // Each model call counts once, so that these add up to the traces' totals.
      ...figures((key) => sql`iif(s.counted, ${spanFigure(key)}, NULL)`),
    ]),
    dimensions: new Map([
      ["span_name", () => SPAN_SQL.name],
      ["span_type", () => SPAN_SQL.type],
      ["span_status", () => SPAN_SQL.status],
      ["span_model_name", () => SPAN_SQL.model],
      ["span_model_provider", () => SPAN_SQL.provider],
    ]),
  },
  ASSESSMENTS: {
    children: ASSESSMENTS,
    timeMs: START,
    part: sql`a.sequence >> 15`,
    metrics: new Map([
      ["assessment_count", COUNT],
      ["assessment_value", { sql: ASSESSMENT_AS_NUMBER }],
    ]),
    dimensions: new Map([
      ["assessment_name", () => ASSESSMENT_SQL.name],
      ["assessment_value", () => ASSESSMENT_SQL.json],
    ]),
  },
} satisfies Record<string, View>;
