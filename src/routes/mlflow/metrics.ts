import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { printValue } from "../../otlp/value-json.ts";
import { AGGREGATIONS, type Aggregation, queryMetric } from "../../read/metrics.ts";
import { parseFilters } from "../../search/parse.ts";
import { dimensionOf } from "../../store/volume/queries/metric-dimensions.ts";
import { type Metric, VIEWS, type View } from "../../store/volume/queries/metric-views.ts";
import { endpoint } from "../endpoint.ts";
import { offsetToken, pageToken } from "../paging.ts";
import { experimentIds, integer, integerIn, message } from "../request.ts";

const aggregation = message({
  aggregation_type: z.enum(AGGREGATIONS),
  percentile_value: z.number().min(0).max(100).optional(),
})
  .refine(
    (each) => (each.aggregation_type === "PERCENTILE") === (each.percentile_value !== undefined),
    "PERCENTILE needs a percentile_value, and the others take none",
  )
  .transform(
    (each): Aggregation => ({
      type: each.aggregation_type,
      percentile: each.percentile_value ?? 0,
    }),
  );

const LAST_DATE_MS = 8.64e15;

const request = message({
  experiment_ids: experimentIds,
  view_type: z.enum(Object.keys(VIEWS) as (keyof typeof VIEWS)[]),
  metric_name: z.string(),
  aggregations: z.array(aggregation).min(1).max(limits.aggregations),
  dimensions: z.array(z.string()).default([]),
  // `beside`, `top` and `time_bucket_starts_ms` are Spanloft's own.
  beside: z.array(z.string()).max(limits.aggregations).default([]),
  top: integerIn(1).optional(),
  time_bucket_starts_ms: z
    .array(integerIn(-LAST_DATE_MS, LAST_DATE_MS))
    .min(1)
    .max(limits.listedBuckets)
    .transform((starts) => starts.toSorted((a, b) => a - b))
    .optional(),
  filters: z.array(z.string()).default([]),
  time_interval_seconds: integerIn(0, 1e10).optional(),
  start_time_ms: integer.default(0),
  end_time_ms: integer.default(Number.MAX_SAFE_INTEGER),
  max_results: integerIn(1).default(1000),
  page_token: offsetToken,
});

export const metricsEndpoint = endpoint("POST /api/3.0/mlflow/traces/metrics", ["read"], {
  body: request,
  async handle({ access, storage, body: { metric_name, aggregations, ...body } }) {
    const view: View = VIEWS[body.view_type];
    const metric = metricOf(view, metric_name, "metric_name");
    const beside = body.beside.map((name) => metricOf(view, name, "Each of beside"));
    const dimensions = [...new Set(body.dimensions)];
    if (dimensions.length > limits.dimensions) {
      throw new Fault("invalid", `A query may have at most ${limits.dimensions} dimensions.`);
    }
    if (beside.some(({ counts }) => counts === "distinct")) {
      throw new Fault("invalid", "beside gives sums, and a count of distinct values has none.");
    }
    if (metric.counts && aggregations.some(({ type }) => type !== "COUNT")) {
      throw new Fault("invalid", `${metric_name} takes only the aggregation COUNT.`);
    }
    const bucketMs =
      body.time_bucket_starts_ms ?? ((body.time_interval_seconds ?? 0) * 1000 || undefined);
    const query = {
      experimentIds: access.reachAll(body.experiment_ids),
      view,
      metric,
      beside,
      dimensions: dimensions.map((name) => dimensionOf(view, name, [metric, ...beside])),
      filter: parseFilters(body.filters),
      startMs: body.start_time_ms,
      endMs: body.end_time_ms,
      bucketMs,
    };
    const points = await queryMetric(storage, query, aggregations, body.top);

    const names = bucketMs ? ["time_bucket", ...dimensions] : dimensions;
    const labels = [...aggregations.map(labelOf), ...body.beside];
    const end = body.page_token + body.max_results;
    return {
      data_points: points.slice(body.page_token, end).map(({ group, values, isOthers }) => ({
        metric_name,
        dimensions: Object.fromEntries(
          group.map((value, at) => [names[at], bucketMs && at === 0 ? bucketName(value) : value]),
        ),
        values: Object.fromEntries(values.map((value, at) => [labels[at], value])),
        others: isOthers || undefined,
      })),
      next_page_token: pageToken(end < points.length ? [end] : undefined),
    };
  },
});

function metricOf({ metrics }: View, name: string, what: string): Metric {
  const metric = metrics.get(name);
  if (metric !== undefined) return metric;
  const names = [...metrics.keys()].join(", ");
  throw new Fault("invalid", `${what} of this view must be one of ${names}.`);
}

function labelOf({ type, percentile }: Aggregation): string {
  return type === "PERCENTILE" ? `P${printValue(percentile)}` : type;
}

function bucketName(startMs: string | number): string {
  return new Date(startMs).toISOString().replace(".000Z", "+00:00");
}
