import { z } from "zod";
import { limits } from "../../model/limits.ts";
import { correlate } from "../../read/correlation.ts";
import { TraceFinder } from "../../read/search.ts";
import { parseFilters } from "../../search/parse.ts";
import { router } from "../context.ts";
import { pageSize, pageToken, searchFields } from "../paging.ts";
import { bodyOf, experimentId, experimentIds, message } from "../request.ts";
import { traceInfoShape, unreadableShape } from "./trace-info-shape.ts";

const searchRequest = message({
  locations: z
    .array(message({ mlflow_experiment: message({ experiment_id: experimentId }) }))
    .min(1)
    .max(limits.experimentsInSearch),
  max_results: pageSize,
  ...searchFields,
});

const correlationRequest = message({
  experiment_ids: experimentIds,
  filter_string1: z.string().min(1),
  filter_string2: z.string().min(1),
  base_filter: z.string().optional(),
});

export const searchRoutes = router();

searchRoutes.post("/search", async (c) => {
  const { locations, filter, order_by, max_results, page_token } = await bodyOf(c, searchRequest);
  const question = {
    experimentIds: locations.map((location) =>
      c.var.access.reach(location.mlflow_experiment.experiment_id),
    ),
    filter: parseFilters([filter]),
    orderings: order_by,
  };
  const finder = new TraceFinder(c.var.storage);
  const { traces, next } = await finder.list(question, { limit: max_results, after: page_token });
  return c.json({
    traces: traces.map(traceInfoShape),
    next_page_token: pageToken(next),
    unreadable: unreadableShape([...finder.unreadable.values()]),
  });
});

searchRoutes.post("/calculate-filter-correlation", async (c) => {
  const { experiment_ids, base_filter, ...filters } = await bodyOf(c, correlationRequest);
  const { npmi, smoothed, unreadable, ...counts } = await correlate(
    c.var.storage,
    c.var.access.reachAll(experiment_ids),
    parseFilters([base_filter]),
    parseFilters([base_filter, filters.filter_string1]),
    parseFilters([base_filter, filters.filter_string2]),
  );
  const double = (value: number): number | string => (Number.isNaN(value) ? "NaN" : value);
  return c.json({
    npmi: double(npmi),
    npmi_smoothed: double(smoothed),
    filter1_count: counts.first,
    filter2_count: counts.second,
    joint_count: counts.both,
    total_count: counts.total,
    unreadable: unreadableShape(unreadable),
  });
});
