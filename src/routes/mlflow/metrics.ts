import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { printValue } from "../../otlp/value-json.ts";
import { AGGREGATIONS, type Aggregation, queryMetric } from "../../read/metrics.ts";
import { parseFilters } from "../../search/parse.ts";
import { VIEWS, type View } from "../../store/volume/queries/metric-views.ts";
import { router } from "../context.ts";
import { pageToken, tokenOf } from "../paging.ts";
import { bodyOf, experimentIds, integer, integerIn, message } from "../request.ts";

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

const request = message({
  experiment_ids: experimentIds,
  view_type: z.enum(Object.keys(VIEWS) as (keyof typeof VIEWS)[]),
  metric_name: z.string(),
  aggregations: z.array(aggregation).min(1).max(limits.aggregations),
  dimensions: z.array(z.string()).default([]),
  filters: z.array(z.string()).default([]),
  time_interval_seconds: integerIn(0, 1e10).optional(),
  start_time_ms: integer.default(0),
  end_time_ms: integer.default(Number.MAX_SAFE_INTEGER),
  max_results: integerIn(1).default(1000),
  page_token: tokenOf(z.tuple([integerIn(0)])),
});

export const metricRoutes = router();

metricRoutes.post("/metrics", async (c) => {
  const { metric_name, aggregations, max_results, ...query } = await bodyOf(c, request);
  const view: View = VIEWS[query.view_type];
  const metric = known(view.metrics, metric_name, "metric_name");
  const dimensions = [...new Set(query.dimensions)];
  for (const name of dimensions) known(view.dimensions, name, "A dimension");
  if (metric.counts && aggregations.some(({ type }) => type !== "COUNT")) {
    throw new Fault("invalid", `${metric_name} takes only the aggregation COUNT.`);
  }
  const bucketMs = query.time_interval_seconds ? query.time_interval_seconds * 1000 : undefined;
  const points = await queryMetric(
    c.var.storage,
    {
      experimentIds: c.var.access.reachAll(query.experiment_ids),
      view,
      metric,
      dimensions,
      filter: parseFilters(query.filters),
      startMs: query.start_time_ms,
      endMs: query.end_time_ms,
      bucketMs,
    },
    aggregations,
  );

  const names = bucketMs ? ["time_bucket", ...dimensions] : dimensions;
  const labels = aggregations.map(({ type, percentile }) =>
    type === "PERCENTILE" ? `P${printValue(percentile)}` : type,
  );
  const [offset] = query.page_token ?? [0];
  const end = offset + max_results;
  return c.json({
    data_points: points.slice(offset, end).map(({ group, values }) => ({
      metric_name,
      dimensions: Object.fromEntries(
        group.map((value, at) => [names[at], bucketMs && at === 0 ? bucketName(value) : value]),
      ),
      values: Object.fromEntries(values.map((value, at) => [labels[at], value])),
    })),
    next_page_token: pageToken(end < points.length ? [end] : undefined),
  });
});

function known<T>(choices: Map<string, T>, name: string, what: string): T {
  const choice = choices.get(name);
  if (choice !== undefined) return choice;
  throw new Fault(
    "invalid",
    `${what} of this view must be one of ${[...choices.keys()].join(", ")}.`,
  );
}

function bucketName(startMs: string | number): string {
  return new Date(startMs).toISOString().replace(".000Z", "+00:00");
}
