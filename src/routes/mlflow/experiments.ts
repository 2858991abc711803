import { z } from "zod";
import { checkArchiveTag, retentionOf } from "../../archive/policy.ts";
import { Fault } from "../../fault.ts";
import { limits } from "../../limits.ts";
import { archiveAfterOf } from "../../settings.ts";
import {
  createExperiment,
  deleteExperimentTag,
  type Experiment,
  getExperiment,
  getExperimentByName,
  setExperimentTag,
} from "../../store/experiments.ts";
import { isValidTagKey } from "../../translate/trace-tags.ts";
import { type AppContext, router } from "../context.ts";
import { bodyOf, experimentId, isObject, message, queryOf } from "../request.ts";

const tagFields = {
  key: z
    .string()
    .refine(
      isValidTagKey,
      `expected up to ${limits.keyChars} letters, digits, spaces or any of _ - . / :`,
    ),
  value: z.string().max(limits.experimentTagChars).default(""),
};

// MLflow's TypeScript SDK sends the tags as an object.
const tagList = z.preprocess(
  (tags) => (isObject(tags) ? Object.entries(tags).map(([key, value]) => ({ key, value })) : tags),
  z.array(message(tagFields)).default([]),
);

const createRequest = message({
  name: z.string().min(1).max(limits.nameChars),
  artifact_location: z.string().max(2048).optional(),
  tags: tagList,
});
const getRequest = message({ experiment_id: experimentId });
const getByNameRequest = message({ experiment_name: z.string().min(1) });
const setTagRequest = message({ experiment_id: experimentId, ...tagFields });
const deleteTagRequest = message({ experiment_id: experimentId, key: z.string() });

export const experimentRoutes = router();

experimentRoutes.post("/create", async (c) => {
  const { name, artifact_location, tags } = await bodyOf(c, createRequest);
  tags.forEach(checkArchiveTag);
  const id = await createExperiment(
    c.var.services.db,
    { name, artifactLocation: artifact_location || null, createdMs: Date.now() },
    tags.map(({ key, value }) => [key, value]),
  );
  return c.json({ experiment_id: String(id) });
});

experimentRoutes.get("/get", async (c) => {
  const { experiment_id } = queryOf(c, getRequest);
  return respond(c, await getExperiment(c.var.services.db, experiment_id));
});

experimentRoutes.get("/get-by-name", async (c) => {
  const { experiment_name } = queryOf(c, getByNameRequest);
  return respond(c, await getExperimentByName(c.var.services.db, experiment_name));
});

experimentRoutes.post("/set-experiment-tag", async (c) => {
  const { experiment_id, ...tag } = await bodyOf(c, setTagRequest);
  checkArchiveTag(tag);
  await setExperimentTag(c.var.services.db, {
    experimentId: experiment_id,
    ...tag,
    setMs: Date.now(),
  });
  return c.json({});
});

experimentRoutes.post("/delete-experiment-tag", async (c) => {
  const { experiment_id, key } = await bodyOf(c, deleteTagRequest);
  if (await deleteExperimentTag(c.var.services.db, { experimentId: experiment_id, key })) {
    return c.json({});
  }
  throw new Fault("notFound", `Experiment ${experiment_id} has no tag '${key}'.`);
});

function respond(
  c: AppContext,
  { id, name, artifactLocation, createdMs, tags }: Experiment,
): Response {
  return c.json({
    experiment: {
      experiment_id: String(id),
      name,
      artifact_location: artifactLocation ?? `mlflow-artifacts:/${id}`,
      lifecycle_stage: "active",
      creation_time: createdMs,
      last_update_time: createdMs,
      tags: tags.length > 0 ? tags.map(({ key, value }) => ({ key, value })) : undefined,
      effective_trace_archival_retention: retentionOf(tags, archiveAfterOf(c.env)),
    },
  });
}
