import { allPages, call, type Paged } from "./http.ts";

export interface Frame {
  experiment: string;
  startMs: number;
  endMs: number;
  bucketMs: number;
}

export interface Metric {
  view: "TRACES" | "SPANS" | "ASSESSMENTS";
  name: string;
  /** A number stands for that percentile. */
  aggregations: ("COUNT" | "SUM" | "AVG" | number)[];
  dimension?: string;
}

export interface Point {
  timeMs: number;
  group: string;
  /** There is one value for each of the metric's aggregations, in the same order. */
  values: number[];
}

interface WirePoint {
  dimensions: Record<string, string>;
  values: Record<string, number>;
}

export function queryMetric(frame: Frame, metric: Metric, signal: AbortSignal): Promise<Point[]> {
  const { dimension, aggregations } = metric;
  const question = {
    experiment_ids: [frame.experiment],
    start_time_ms: frame.startMs,
    end_time_ms: frame.endMs,
    time_interval_seconds: frame.bucketMs / 1000,
    view_type: metric.view,
    metric_name: metric.name,
    dimensions: dimension ? [dimension] : [],
    aggregations: aggregations.map((each) =>
      typeof each === "number"
        ? { aggregation_type: "PERCENTILE", percentile_value: each }
        : { aggregation_type: each },
    ),
    // Pages are large, because the server runs the whole query again for each one.
    max_results: 10_000,
  };
  const labels = aggregations.map((each) => (typeof each === "number" ? `P${each}.0` : each));
  return allPages(async (page_token) => {
    const reply = await call<Paged & { data_points: WirePoint[] }>(
      "/api/3.0/mlflow/traces/metrics",
      { body: { ...question, page_token }, signal },
    );
    const items = reply.data_points.map(({ dimensions, values }) => ({
      timeMs: Date.parse(dimensions.time_bucket ?? ""),
      group: dimensions[dimension ?? ""] ?? "",
      values: labels.map((label) => values[label] ?? 0),
    }));
    return { items, next: reply.next_page_token };
  });
}
