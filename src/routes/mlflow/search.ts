import { z } from "zod";
import { limits } from "../../model/limits.ts";
import { correlate } from "../../read/correlation.ts";
import { TraceFinder } from "../../read/search.ts";
import { parseFilters } from "../../search/parse.ts";
import { endpoint } from "../endpoint.ts";
import { pageOf, pageSize, pageToken, questionOf, searchFields } from "../paging.ts";
import { experimentIds, message, traceLocation } from "../request.ts";
import { traceInfoShape, unreadableShape } from "./trace-info-shape.ts";

export const searchEndpoints = [
  endpoint("POST /api/3.0/mlflow/traces/search", ["read"], {
    body: message({
      locations: z.array(traceLocation).min(1).max(limits.experimentsInSearch),
      max_results: pageSize,
      ...searchFields,
    }),
    async handle({ access, storage, body }) {
      const question = { experimentIds: access.reachAll(body.locations), ...questionOf(body) };
      const finder = new TraceFinder(storage);
      const { traces, next } = await finder.list(question, pageOf(body));
      return {
        traces: traces.map(traceInfoShape),
        next_page_token: pageToken(next),
        unreadable: unreadableShape([...finder.unreadable.values()]),
      };
    },
  }),
  endpoint("POST /api/3.0/mlflow/traces/calculate-filter-correlation", ["read"], {
    body: message({
      experiment_ids: experimentIds,
      filter_string1: z.string().min(1),
      filter_string2: z.string().min(1),
      base_filter: z.string().optional(),
    }),
    async handle({ access, storage, body: { experiment_ids, base_filter, ...filters } }) {
      const { npmi, smoothed, unreadable, ...counts } = await correlate(
        storage,
        access.reachAll(experiment_ids),
        parseFilters([base_filter]),
        parseFilters([base_filter, filters.filter_string1]),
        parseFilters([base_filter, filters.filter_string2]),
      );
      const double = (value: number): number | string => (Number.isNaN(value) ? "NaN" : value);
      return {
        npmi: double(npmi),
        npmi_smoothed: double(smoothed),
        filter1_count: counts.first,
        filter2_count: counts.second,
        joint_count: counts.both,
        total_count: counts.total,
        unreadable: unreadableShape(unreadable),
      };
    },
  }),
];
