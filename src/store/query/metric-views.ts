import { COST_KEYS, COST_NAMES, PICO } from "../../translate/cost.ts";
import { TAGS } from "../../translate/trace-keys.ts";
import { USAGE_KEYS, USAGE_NAMES } from "../../translate/usage.ts";
import { spans } from "../schema.ts";
import { stateSql } from "../traces.ts";
import { ASSESSMENT_SQL, ASSESSMENTS } from "./assessment-fields.ts";
import type { Bindings } from "./bindings.ts";
import type { Scope } from "./condition.ts";
import { SPAN_SQL, SPANS } from "./span-fields.ts";
import { DURATION_MS, tagSql, totalSql } from "./trace-fields.ts";

export interface Metric {
  /** Rows where this is null are left out. */
  sql: string;
  /** How many stored units make one of the user's. */
  scale?: number;
  /** A count has nothing to add up or to rank. */
  counts?: "rows" | "distinct";
}

export interface View {
  /** Absent where the rows are the traces. */
  scope?: Scope;
  timeMs: string;
  /** Splits a group's rows into parts whose values, as one list, are within what D1 returns. */
  part: string;
  metrics: Map<string, Metric>;
  dimensions: Map<string, (bindings: Bindings) => string>;
}

const COUNT: Metric = { sql: "1", counts: "rows" };

function usageAndCost(sql: (key: keyof typeof USAGE_NAMES | keyof typeof COST_NAMES) => string) {
  return [
    ...USAGE_KEYS.map((key): [string, Metric] => [USAGE_NAMES[key], { sql: sql(key) }]),
    ...COST_KEYS.map((key): [string, Metric] => [COST_NAMES[key], { sql: sql(key), scale: PICO }]),
  ];
}

export const VIEWS = {
  TRACES: {
    timeMs: "t.start_ms",
    part: "t.key >> 10",
    metrics: new Map([
      ["trace_count", COUNT],
      ["session_count", { sql: "t.session", counts: "distinct" }],
      ["latency", { sql: DURATION_MS }],
      ...usageAndCost(totalSql),
    ]),
    dimensions: new Map([
      ["trace_name", (bindings) => tagSql(TAGS.name, bindings)],
      ["trace_status", (bindings) => stateSql(bindings.value(Date.now()))],
    ]),
  },
  SPANS: {
    scope: SPANS,
    timeMs: "s.start_ns / 1000000",
    part: "(t.key >> 10 << 32) + s.checksum % (1 + t.span_count / 64)",
    metrics: new Map([
      ["span_count", COUNT],
      ["latency", { sql: `${SPAN_SQL.durationNs} / 1000000` }],
      // Each model call once, so that these add up to the traces' totals.
      ...usageAndCost((key) => `iif(s.counted, s.${spans[key].name}, NULL)`),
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
    scope: ASSESSMENTS,
    timeMs: "t.start_ms",
    part: "a.sequence >> 15",
    metrics: new Map([
      ["assessment_count", COUNT],
      [
        "assessment_value",
        {
          sql: `CASE WHEN a.value = 'true' OR lower(trim(${ASSESSMENT_SQL.text})) = 'yes' THEN 1
            WHEN a.value = 'false' OR lower(trim(${ASSESSMENT_SQL.text})) = 'no' THEN 0
            ELSE ${ASSESSMENT_SQL.number} END`,
        },
      ],
    ]),
    dimensions: new Map([
      ["assessment_name", () => ASSESSMENT_SQL.name],
      ["assessment_value", () => ASSESSMENT_SQL.json],
    ]),
  },
} satisfies Record<string, View>;
