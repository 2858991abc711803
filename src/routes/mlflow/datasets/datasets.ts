import type { z } from "zod";
import { refuseDuringRestore } from "../../../archive/restore/progress.ts";
import { USER_TAG, userIn } from "../../../ingest/dataset-records.ts";
import { fieldTypesOf } from "../../../ingest/field-types.ts";
import { digestOf } from "../../../ingest/merge-records.ts";
import { Screen } from "../../../ingest/screen.ts";
import { newId } from "../../../model/ids.ts";
import { searchList } from "../../../read/lists.ts";
import { parseFilters, parseOrdering } from "../../../search/parse.ts";
import {
  DATASETS,
  type Dataset,
  datasetSubject,
  deleteDataset,
  linkDataset,
  unlinkDataset,
} from "../../../store/control/datasets/datasets.ts";
import { type Call, endpoint } from "../../endpoint.ts";
import { pageToken } from "../../paging.ts";
import { message } from "../../request.ts";
import { timesOf } from "../imported.ts";
import { createRequest, linksRequest, searchRequest, tags } from "./request.ts";
import { datasetShape } from "./shape.ts";

const DATASETS_PATH = "/api/3.0/mlflow/datasets";
export const DATASET = `${DATASETS_PATH}/:datasetId`;

const NEWEST_FIRST = [parseOrdering("created_time DESC")];

export const datasetEndpoints = [
  endpoint(`POST ${DATASETS_PATH}/create`, ["edit"], {
    body: createRequest,
    async handle({ access, control, body }) {
      const experimentIds = access.linksOfNew(body.experiment_ids);
      const screen = await Screen.ofActive(control, experimentIds);
      const tags = screen.tags(body.tags);
      const times = timesOf(body.created_time, body.last_update_time);
      const createdBy = userIn(screen.redact(body.created_by ?? tags[USER_TAG] ?? null));
      const row = {
        id: body.dataset_id ?? newId("d-"),
        name: body.name,
        ...times,
        tags,
        digest: body.digest ?? digestOf(body.name, times.updatedMs),
        experimentIds,
        createdBy,
        // An imported dataset may have no last author, though it has a first.
        updatedBy: screen.redact(body.last_updated_by ?? (body.dataset_id ? null : createdBy)),
        fieldTypes: body.schema ? screen.value(fieldTypesOf(body.schema)) : null,
        nextPosition: 0,
      };
      const created = await DATASETS.create(control, row, row.id);
      return { dataset: { ...datasetShape(created), experiment_ids: experimentIds.map(String) } };
    },
  }),
  endpoint(`GET ${DATASETS_PATH}/search`, ["read"], {
    query: searchRequest,
    lists: ["experiment_ids", "order_by"],
    handle: (call) => search(call, call.query),
  }),
  endpoint(`POST ${DATASETS_PATH}/search`, ["read"], {
    body: searchRequest,
    handle: (call) => search(call, call.body),
  }),
  endpoint(`GET ${DATASET}`, ["read"], {
    async handle({ control, param }) {
      return { dataset: datasetShape(await DATASETS.get(control, param("datasetId"))) };
    },
  }),
  endpoint(`DELETE ${DATASET}`, ["author"], {
    async handle(call) {
      // As in MLflow, it is no error to delete a dataset, or a tag of one, that does not exist.
      if (await exists(call)) await deleteDataset(call.control, (await openDataset(call)).id);
    },
  }),
  endpoint(`PATCH ${DATASET}/tags`, ["edit"], {
    body: message({ tags }),
    async handle(call) {
      const { id, experimentIds } = await openDataset(call);
      const tags = (await Screen.of(call.control, experimentIds)).tags(call.body.tags);
      return { dataset: datasetShape(await DATASETS.setTags(call.control, id, tags)) };
    },
  }),
  endpoint(`DELETE ${DATASET}/tags/:key{.+}`, ["edit"], {
    async handle(call) {
      if (!(await exists(call))) return;
      const { id } = await openDataset(call);
      await DATASETS.setTags(call.control, id, { [call.param("key")]: null });
    },
  }),
  endpoint(`GET ${DATASET}/experiment-ids`, ["read"], {
    async handle({ access, control, param }) {
      const { experimentIds } = await DATASETS.get(control, param("datasetId"));
      const seen = experimentIds.filter((id) => id === (access.experimentId ?? id));
      return { experiment_ids: seen.map(String) };
    },
  }),
  endpoint(`POST ${DATASET}/add-experiments`, ["edit"], {
    body: linksRequest,
    async handle(call) {
      const { access, control, body } = call;
      const { id } = await openDataset(call);
      await Screen.ofActive(control, access.reachAll(body.experiment_ids));
      return { dataset: datasetShape(await linkDataset(control, id, body.experiment_ids)) };
    },
  }),
  // A dataset that leaves an experiment also leaves its policy and its keys, so this asks for more.
  endpoint(`POST ${DATASET}/remove-experiments`, ["author"], {
    body: linksRequest,
    async handle(call) {
      const { access, control, body } = call;
      const { id } = await openDataset(call);
      const dataset = await unlinkDataset(control, id, access.reachAll(body.experiment_ids));
      return { dataset: datasetShape(dataset) };
    },
  }),
];

async function exists({ control, param }: Call): Promise<boolean> {
  return (await DATASETS.load(control, [param("datasetId")])).length > 0;
}

/** Loads the dataset that the path names, for a request that will change it. */
export async function openDataset({ access, control, param }: Call): Promise<Dataset> {
  const [dataset] = await Promise.all([
    DATASETS.get(control, param("datasetId")),
    refuseDuringRestore(control),
  ]);
  access.checkIsHome(dataset.experimentIds, `The dataset ${dataset.id}`);
  return dataset;
}

async function search(call: Call, request: z.output<typeof searchRequest>): Promise<object> {
  const { access, control } = call;
  const subject = datasetSubject(control, access.reachAll(request.experiment_ids));
  const filter = parseFilters([request.filter_string], "filter_string");
  const orderings = request.order_by.length > 0 ? request.order_by : NEWEST_FIRST;
  const page = { limit: request.max_results, after: request.page_token };
  const { found, next } = await searchList(control, subject, { filter, orderings }, page);
  return { datasets: found.map(datasetShape), next_page_token: pageToken(next) };
}
