import type { Frame, Metric, Point } from "../api/metrics.ts";
import {
  type Formatter,
  formatCompact,
  formatCost,
  formatDuration,
  formatNumber,
  formatPercent,
} from "../lib/format.ts";
import { MOST_SERIES, perBucket, rankedGroups, type Series, sum, summed } from "./series.ts";

export interface ChartSpec {
  title: string;
  /** Bars are stacked. */
  shape: "bars" | "lines";
  format: Formatter;
  load(frame: Frame, query: (metric: Metric) => Promise<Point[]>): Promise<Series[]>;
}

const [RED, GREY] = ["#e5584f", "#9098a5"];
const PERCENTILES = [50, 90, 99];
const BY_STATE: Metric = {
  view: "TRACES",
  name: "trace_count",
  aggregations: ["COUNT"],
  dimension: "trace_status",
};

const total = (name: string): Metric => ({ view: "TRACES", name, aggregations: ["SUM"] });
const inState = (points: Point[], state: string): Point[] =>
  points.filter(({ group }) => group === state);

export const CHARTS: ChartSpec[] = [
  {
    title: "Traces",
    shape: "bars",
    format: formatCompact,
    async load(frame, query) {
      const points = await query(BY_STATE);
      return [
        summed(frame, "OK", inState(points, "OK")),
        { ...summed(frame, "Error", inState(points, "ERROR")), color: RED },
        { ...summed(frame, "In progress", inState(points, "IN_PROGRESS")), color: GREY },
      ];
    },
  },
  {
    title: "Error rate",
    shape: "lines",
    format: formatPercent,
    async load(frame, query) {
      const points = await query(BY_STATE);
      const [all, failed] = [perBucket(frame, points), perBucket(frame, inState(points, "ERROR"))];
      const values = all.map((count, at) => count && (failed[at] ?? 0) / count);
      return [{ label: "Failed traces", values, total: sum(failed) / sum(all), color: RED }];
    },
  },
  {
    title: "Latency",
    shape: "lines",
    format: formatDuration,
    async load(frame, query) {
      const points = await query({ view: "TRACES", name: "latency", aggregations: PERCENTILES });
      return PERCENTILES.map((rank, at) => ({
        label: `p${rank}`,
        values: perBucket(frame, points, at),
      }));
    },
  },
  {
    title: "Tokens",
    shape: "bars",
    format: formatCompact,
    async load(frame, query) {
      const [input, output] = await Promise.all([
        query(total("input_tokens")),
        query(total("output_tokens")),
      ]);
      return [summed(frame, "Input", input), summed(frame, "Output", output)];
    },
  },
  {
    title: "Cost by model",
    shape: "bars",
    format: formatCost,
    async load(frame, query) {
      const models = rankedGroups(
        await query({ ...total("total_cost"), view: "SPANS", dimension: "span_model_name" }),
      );
      const others = models.slice(MOST_SERIES).flatMap(([, points]) => points);
      return [
        ...models.slice(0, MOST_SERIES).map(([model, points]) => summed(frame, model, points)),
        { ...summed(frame, "Others", others), color: GREY },
      ];
    },
  },
  {
    title: "Feedback, mean",
    shape: "lines",
    format: formatNumber,
    async load(frame, query) {
      const points = await query({
        view: "ASSESSMENTS",
        name: "assessment_value",
        aggregations: ["AVG", "SUM", "COUNT"],
        dimension: "assessment_name",
      });
      return rankedGroups(points, 2)
        .slice(0, MOST_SERIES)
        .map(([label, own]) => ({
          label,
          values: perBucket(frame, own),
          total: sum(perBucket(frame, own, 1)) / sum(perBucket(frame, own, 2)),
        }));
    },
  },
];
