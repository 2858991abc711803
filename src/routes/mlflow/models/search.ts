import { z } from "zod";
import { GIT_TAGS } from "../../../model/app-version.ts";
import { Fault } from "../../../model/fault.ts";
import { limits } from "../../../model/limits.ts";
import { searchList } from "../../../read/lists.ts";
import { parseFilters } from "../../../search/parse.ts";
import type { Filter, Ordering } from "../../../search/syntax.ts";
import { type DatasetChoice, modelSubject } from "../../../store/control/models/fields.ts";
import { endpoint } from "../../endpoint.ts";
import { pageToken, searchFields } from "../../paging.ts";
import { experimentIds, message } from "../../request.ts";
import { listSize } from "../lifecycle.ts";
import { modelShape } from "./shape.ts";

const datasetFields = {
  dataset_name: z.string().optional(),
  dataset_digest: z.string().optional(),
};

const orderBy = message({
  field_name: z.string(),
  ascending: z.boolean().default(true),
  ...datasetFields,
});

/** The fields by which a client looks up the version that an app names. */
const LOOKUP_FIELDS = new Set(["name", ...GIT_TAGS.map((key) => `tags.${key}`)]);

export const modelSearchEndpoint = endpoint(
  "POST /api/2.0/mlflow/logged-models/search",
  ["ingest", "read"],
  {
    body: message({
      ...searchFields,
      experiment_ids: experimentIds,
      datasets: z
        .array(message({ ...datasetFields, dataset_name: z.string().min(1) }))
        .max(limits.experimentsInSearch)
        .default([]),
      max_results: listSize,
      order_by: z.array(orderBy).max(limits.orderKeys).default([]),
    }),
    async handle({ access, control, body }) {
      const filter = parseFilters([body.filter]);
      // Any other search would tell a key that cannot read what the versions hold.
      const isLookup = looksUp(filter) && body.order_by.length + body.datasets.length === 0;
      if (!isLookup && !access.has("read")) {
        throw new Fault(
          "forbidden",
          "Without the scope read, a key can only look up a logged model by its name or its commit.",
        );
      }
      const subject = modelSubject(control, {
        experimentIds: access.reachAll(body.experiment_ids),
        datasets: body.datasets.map(asChoice),
        orderedOn: new Map(body.order_by.map((each) => [each.field_name, asChoice(each)])),
      });
      const question = { filter, orderings: body.order_by.map(asOrdering) };
      const page = { limit: body.max_results, after: body.page_token };
      const { found, next } = await searchList(control, subject, question, page);
      return {
        models: found.map((model) => modelShape(access, model)),
        next_page_token: pageToken(next),
      };
    },
  },
);

function looksUp(filter: Filter): boolean {
  if (filter.kind === "and") return filter.parts.length > 0 && filter.parts.every(looksUp);
  return (
    filter.kind === "comparison" && filter.operator === "=" && LOOKUP_FIELDS.has(filter.field.text)
  );
}

function asChoice(sent: z.output<z.ZodObject<typeof datasetFields>>): DatasetChoice {
  return { name: sent.dataset_name || undefined, digest: sent.dataset_digest || undefined };
}

/** Here the field comes apart from its direction, so a name with spaces needs no quotes. */
function asOrdering({ field_name: text, ascending }: z.output<typeof orderBy>): Ordering {
  return { field: { text, source: { name: "order_by", text }, at: 0 }, descending: !ascending };
}
