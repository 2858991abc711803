import { z } from "zod";
import { setExperimentDeleted } from "../../archive/deletion.ts";
import { checkArchiveTag, retentionOf } from "../../archive/retention.ts";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { archiveAfterOf } from "../../model/settings.ts";
import { findPage } from "../../read/page.ts";
import { parseFilters } from "../../search/parse.ts";
import {
  createExperiment,
  deleteExperimentTag,
  type Experiment,
  getExperiment,
  getExperimentByName,
  loadExperiments,
  setExperimentTag,
  updateExperiment,
} from "../../store/control/experiments/experiments.ts";
import { EXPERIMENTS } from "../../store/control/experiments/fields.ts";
import { Search } from "../../store/sql/search/search.ts";
import { type AppContext, router } from "../context.ts";
import { pageToken, searchFields } from "../paging.ts";
import { bodyOf, experimentId, message, queryOf } from "../request.ts";
import { lifecycleStage, listSize, viewType, wantsDeleted } from "./lifecycle.ts";
import { tagFields, tagList } from "./tags.ts";

const name = z.string().min(1).max(limits.nameChars);

const createRequest = message({
  name,
  artifact_location: z.string().max(2048).optional(),
  tags: tagList(limits.experimentTagChars),
});
const idRequest = message({ experiment_id: experimentId });
const getByNameRequest = message({ experiment_name: z.string().min(1) });
const renameRequest = message({ experiment_id: experimentId, new_name: name });
const setTagRequest = message({
  experiment_id: experimentId,
  ...tagFields(limits.experimentTagChars),
});
const deleteTagRequest = message({ experiment_id: experimentId, key: z.string() });
const searchRequest = message({ view_type: viewType, max_results: listSize, ...searchFields });

export const experimentRoutes = router();

experimentRoutes.post("/create", async (c) => {
  const { name, artifact_location, tags } = await bodyOf(c, createRequest);
  if (c.var.access.experimentId !== undefined) {
    throw new Fault("forbidden", "A key for one experiment cannot create another.");
  }
  tags.forEach(checkArchiveTag);
  const id = await createExperiment(
    c.var.storage.control,
    { name, artifactLocation: artifact_location || null, createdMs: Date.now() },
    tags,
  );
  return c.json({ experiment_id: String(id) });
});

experimentRoutes.get("/get", async (c) => {
  const { experiment_id } = reached(c, queryOf(c, idRequest));
  return c.json({
    experiment: shapeOf(c, await getExperiment(c.var.storage.control, experiment_id)),
  });
});

experimentRoutes.get("/get-by-name", async (c) => {
  const { experiment_name: name } = queryOf(c, getByNameRequest);
  return c.json({ experiment: shapeOf(c, await getExperimentByName(c.var.storage.control, name)) });
});

experimentRoutes.on(["GET", "POST"], "/search", async (c) => {
  const { control } = c.var.storage;
  const request =
    c.req.method === "POST"
      ? await bodyOf(c, searchRequest)
      : queryOf(c, searchRequest, ["order_by"]);
  const search = new Search(EXPERIMENTS, {
    filter: parseFilters([request.filter]),
    orderings: request.order_by,
    isDeleted: wantsDeleted(request.view_type),
    onlyId: c.var.access.experimentId,
  });
  const page = { limit: request.max_results, after: request.page_token };
  const { ids, next } = await findPage(control, search, page);
  const experiments = await loadExperiments(control, ids.map(Number));
  return c.json({
    experiments: experiments.map((experiment) => shapeOf(c, experiment)),
    next_page_token: pageToken(next),
  });
});

experimentRoutes.post("/update", async (c) => {
  const { experiment_id, new_name } = reached(c, await bodyOf(c, renameRequest));
  await updateExperiment(c.var.storage.control, experiment_id, {
    name: new_name,
    updatedMs: Date.now(),
  });
  return c.json({});
});

experimentRoutes.post("/delete", async (c) => {
  const { experiment_id } = reached(c, await bodyOf(c, idRequest));
  if (experiment_id === 0) {
    throw new Fault(
      "invalid",
      "Experiment 0 takes the traces that name no other, and cannot be deleted. Its traces can.",
    );
  }
  await setExperimentDeleted(c.var.storage.control, experiment_id, true);
  return c.json({});
});

experimentRoutes.post("/restore", async (c) => {
  const { experiment_id } = reached(c, await bodyOf(c, idRequest));
  await setExperimentDeleted(c.var.storage.control, experiment_id, false);
  return c.json({});
});

experimentRoutes.post("/set-experiment-tag", async (c) => {
  const { experiment_id, ...tag } = reached(c, await bodyOf(c, setTagRequest));
  checkArchiveTag(tag);
  await setExperimentTag(c.var.storage.control, {
    experimentId: experiment_id,
    ...tag,
    setMs: Date.now(),
  });
  return c.json({});
});

experimentRoutes.post("/delete-experiment-tag", async (c) => {
  const { experiment_id, key } = reached(c, await bodyOf(c, deleteTagRequest));
  if (await deleteExperimentTag(c.var.storage.control, { experimentId: experiment_id, key })) {
    return c.json({});
  }
  throw new Fault("notFound", `Experiment ${experiment_id} has no tag '${key}'.`);
});

function reached<T extends { experiment_id: number }>(c: AppContext, request: T): T {
  c.var.access.reach(request.experiment_id);
  return request;
}

function shapeOf(c: AppContext, experiment: Experiment): object {
  const { id, tags } = experiment;
  return {
    experiment_id: String(id),
    name: experiment.name,
    artifact_location: experiment.artifactLocation ?? `mlflow-artifacts:/${id}`,
    lifecycle_stage: lifecycleStage(experiment),
    creation_time: experiment.createdMs,
    last_update_time: experiment.updatedMs,
    tags:
      tags.length > 0 && c.var.access.has("read")
        ? tags.map(({ key, value }) => ({ key, value }))
        : undefined,
    effective_trace_archival_retention: retentionOf(tags, archiveAfterOf(c.env)),
  };
}
