import type { Metric, Point } from "../api/metrics.ts";
import { equals } from "../lib/filter.ts";
import {
  type Formatter,
  formatCompact,
  formatCost,
  formatDuration,
  formatNumber,
  formatPercent,
} from "../lib/format.ts";
import { GREY, perBucket, RED, rankedGroups, type Series, sum, summed } from "./series.ts";
import type { Source } from "./source.ts";

export interface ChartSpec {
  title: string;
  /** Bars are stacked. */
  shape: "bars" | "lines";
  format: Formatter;
  load(source: Source): Promise<Series[]>;
}

const PERCENTILES = [50, 90, 99];
const STATES = [
  { label: "OK", state: "OK" },
  { label: "Error", state: "ERROR", color: RED },
  { label: "In progress", state: "IN_PROGRESS", color: GREY },
];
/** Three charts share this query. A browser sends only six requests at once over HTTP/1.1. */
const BY_STATE: Metric = {
  view: "TRACES",
  name: "trace_count",
  aggregations: ["COUNT"],
  beside: ["input_tokens", "output_tokens"],
  dimension: "trace_status",
};

const inState = (points: Point[], state: string): Point[] =>
  points.filter(({ group }) => group === state);

/** A cost without a model is a call's, or one that a client stated for a trace whose spans have none. */
export function modelFilter(model: string): string {
  return model
    ? equals("model", model)
    : "((model IS NULL AND (span.cost > 0 OR span.tokens > 0)) OR (cost > 0 AND NOT span.cost > 0))";
}

export const CHARTS: ChartSpec[] = [
  {
    title: "Traces",
    shape: "bars",
    format: formatCompact,
    async load({ starts, overTime }) {
      const points = await overTime(BY_STATE);
      return STATES.map(({ state, ...look }) => ({
        ...look,
        ...summed(starts, inState(points, state)),
        filter: equals("status", state),
      }));
    },
  },
  {
    title: "Error rate",
    shape: "lines",
    format: formatPercent,
    async load({ starts, overTime }) {
      const points = await overTime(BY_STATE);
      const [all, failed] = [
        perBucket(starts, points),
        perBucket(starts, inState(points, "ERROR")),
      ];
      const values = all.map((count, at) => count && (failed[at] ?? 0) / count);
      const [total, filter] = [sum(failed) / sum(all), equals("status", "ERROR")];
      return [{ label: "Failed traces", values, total, filter, color: RED }];
    },
  },
  {
    title: "Latency",
    shape: "lines",
    format: formatDuration,
    async load({ starts, overTime, inTotal }) {
      const metric: Metric = { view: "TRACES", name: "latency", aggregations: PERCENTILES };
      const [points, [whole]] = await Promise.all([overTime(metric), inTotal(metric)]);
      return PERCENTILES.map((rank, at) => ({
        label: `p${rank}`,
        values: perBucket(starts, points, at),
        total: whole?.values[at],
        order: "execution_time DESC",
      }));
    },
  },
  {
    title: "Tokens",
    shape: "bars",
    format: formatCompact,
    async load({ starts, overTime }) {
      const points = await overTime(BY_STATE);
      return ["Input", "Output"].map((label, at) => ({
        label,
        ...summed(starts, points, 1 + at),
        filter: `${label.toLowerCase()}_tokens > 0`,
        order: "total_tokens DESC",
      }));
    },
  },
  {
    title: "Cost by model",
    shape: "bars",
    format: formatCost,
    async load({ starts, overTime }) {
      const points = await overTime({
        view: "CALLS",
        name: "total_cost",
        aggregations: ["SUM"],
        beside: ["unpriced_calls"],
        dimension: "model",
      });
      return rankedGroups(points).map(([model, own]) => ({
        label: model || "No model",
        ...summed(starts, own),
        unpricedCalls: summed(starts, own, 1).total,
        filter: modelFilter(model),
        order: "total_cost DESC",
      }));
    },
  },
  {
    title: "Feedback, mean",
    shape: "lines",
    format: formatNumber,
    async load({ starts, overTime }) {
      const points = await overTime({
        view: "ASSESSMENTS",
        name: "assessment_value",
        aggregations: ["AVG", "SUM", "COUNT"],
        dimension: "assessment_name",
        where: "assessment.type = 'feedback'",
      });
      return rankedGroups(points, 2).map(([label, own]) => ({
        label,
        values: perBucket(starts, own),
        total: sum(perBucket(starts, own, 1)) / sum(perBucket(starts, own, 2)),
        filter: equals("assessment.name", label),
      }));
    },
  },
];
