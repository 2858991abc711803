// Asks a metric query of the digests and of a scan, which must agree.
import { expect } from "vitest";
import { pointsOf } from "../support/metrics.ts";
import { START_NS } from "../support/spans.ts";

export const HOUR = 3_600_000;
export const FIRST_MS = Number(START_NS / 1_000_000n);

const SPEND = { beside: ["total_cost", "unpriced_calls"] };
const by = (name, more) => ({ dimensions: [name], ...more });
export const ranking = (name) => ["TRACES", "trace_count", ["COUNT"], by(name, SPEND)];
export const LATENCY = ["TRACES", "latency", [0, 50, 90, 99, 100, "AVG", "MIN", "MAX"], {}];

/** What the Overview and MLflow's own charts ask, and some variations of that. */
export const QUESTIONS = [
  ["TRACES", "trace_count", ["COUNT"], by("trace_status")],
  ["TRACES", "input_tokens", ["SUM"], { beside: ["output_tokens", "trace_count"] }],
  LATENCY,
  ["TRACES", "total_cost", ["SUM"], by("user", { top: 3, beside: ["unpriced_calls"] })],
  ["TRACES", "trace_count", ["COUNT"], by("user", { top: 2, ...SPEND })],
  ranking("tag.plan"),
  ranking("tag.rare"),
  ["CALLS", "total_cost", ["SUM"], by("model", { beside: ["unpriced_calls"] })],
  ["CALLS", "call_count", ["COUNT"], by("model_family", SPEND)],
  ["SPANS", "total_cost", ["SUM"], by("span_model_name")],
  [
    "SPANS",
    "span_count",
    ["COUNT"],
    by("span_name", { filters: ["span.type = 'TOOL' AND span.status = 'ERROR'"] }),
  ],
  ["ASSESSMENTS", "assessment_value", ["AVG", "MAX"], by("assessment_name")],
  [
    "ASSESSMENTS",
    "assessment_value",
    ["AVG", "SUM", "COUNT"],
    by("assessment_name", { filters: ["assessment.type = 'feedback'"] }),
  ],
];

export function ask(api, [view, metric, aggregations, options], frame = {}) {
  return pointsOf(api, view, metric, aggregations, { max_results: 10_000, ...options, ...frame });
}

/** No digest answers a query with this filter, which every trace passes. */
export function scan(api, question, frame = {}) {
  const filters = [...(question[3].filters ?? []), "timestamp >= 0"];
  return ask(api, question, { ...frame, filters });
}

export async function expectAsScanned(api, question, frame = {}) {
  const [answer, scanned] = [await ask(api, question, frame), await scan(api, question, frame)];
  expect(answer, JSON.stringify([question, frame])).toEqual(scanned);
}
