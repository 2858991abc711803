import { z } from "zod";
import { setExperimentDeleted } from "../../archive/deletion.ts";
import { checkArchiveTag, retentionOf } from "../../archive/retention.ts";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { archiveAfterOf } from "../../model/settings.ts";
import { searchList } from "../../read/lists.ts";
import {
  createExperiment,
  deleteExperimentTag,
  type Experiment,
  getExperiment,
  getExperimentByName,
  setExperimentTag,
  updateExperiment,
} from "../../store/control/experiments/experiments.ts";
import { LISTED_EXPERIMENTS } from "../../store/control/experiments/fields.ts";
import { type Call, endpoint } from "../endpoint.ts";
import { pageOf, pageToken, questionOf, searchFields } from "../paging.ts";
import { experimentId, message } from "../request.ts";
import { lifecycleStage, listSize, viewType, wantsDeleted } from "./lifecycle.ts";
import { tagFields, tagList } from "./tags.ts";

const EXPERIMENTS = "/api/2.0/mlflow/experiments";

const name = z.string().min(1).max(limits.nameChars);

const idRequest = message({ experiment_id: experimentId });
const searchRequest = message({ view_type: viewType, max_results: listSize, ...searchFields });

export const experimentEndpoints = [
  endpoint(`POST ${EXPERIMENTS}/create`, ["ingest"], {
    body: message({
      name,
      artifact_location: z.string().max(2048).optional(),
      tags: tagList(limits.experimentTagChars),
    }),
    async handle({ access, control, body: { name, artifact_location, tags } }) {
      if (access.experimentId !== undefined) {
        throw new Fault("forbidden", "A key for one experiment cannot create another.");
      }
      tags.forEach(checkArchiveTag);
      const fields = { name, artifactLocation: artifact_location || null, createdMs: Date.now() };
      return { experiment_id: String(await createExperiment(control, fields, tags)) };
    },
  }),
  // MLflow's clients look up their experiment while they log, so an ingest key may call these two.
  endpoint(`GET ${EXPERIMENTS}/get`, ["ingest", "read"], {
    query: idRequest,
    async handle(call) {
      const found = await getExperiment(call.control, call.access.reach(call.query.experiment_id));
      return { experiment: experimentShape(call, found) };
    },
  }),
  endpoint(`GET ${EXPERIMENTS}/get-by-name`, ["ingest", "read"], {
    query: message({ experiment_name: z.string().min(1) }),
    async handle(call) {
      const found = await getExperimentByName(call.control, call.query.experiment_name);
      return { experiment: experimentShape(call, found) };
    },
  }),
  endpoint(`GET ${EXPERIMENTS}/search`, ["read"], {
    query: searchRequest,
    lists: ["order_by"],
    handle: (call) => search(call, call.query),
  }),
  endpoint(`POST ${EXPERIMENTS}/search`, ["read"], {
    body: searchRequest,
    handle: (call) => search(call, call.body),
  }),
  endpoint(`POST ${EXPERIMENTS}/update`, ["admin"], {
    body: message({ experiment_id: experimentId, new_name: name }),
    async handle({ access, control, body }) {
      const change = { name: body.new_name, updatedMs: Date.now() };
      await updateExperiment(control, access.reach(body.experiment_id), change);
    },
  }),
  endpoint(`POST ${EXPERIMENTS}/delete`, ["admin"], {
    body: idRequest,
    async handle({ access, control, body }) {
      const id = access.reach(body.experiment_id);
      if (id === 0) {
        throw new Fault(
          "invalid",
          "Experiment 0 takes the traces that name no other, and cannot be deleted. Its traces can.",
        );
      }
      await setExperimentDeleted(control, id, true);
    },
  }),
  endpoint(`POST ${EXPERIMENTS}/restore`, ["admin"], {
    body: idRequest,
    async handle({ access, control, body }) {
      await setExperimentDeleted(control, access.reach(body.experiment_id), false);
    },
  }),
  endpoint(`POST ${EXPERIMENTS}/set-experiment-tag`, ["admin"], {
    body: message({ experiment_id: experimentId, ...tagFields(limits.experimentTagChars) }),
    async handle({ access, control, body: { experiment_id, ...tag } }) {
      const experimentId = access.reach(experiment_id);
      checkArchiveTag(tag);
      await setExperimentTag(control, { experimentId, ...tag, setMs: Date.now() });
    },
  }),
  endpoint(`POST ${EXPERIMENTS}/delete-experiment-tag`, ["admin"], {
    body: message({ experiment_id: experimentId, key: z.string() }),
    async handle({ access, control, body: { experiment_id, key } }) {
      const experimentId = access.reach(experiment_id);
      if (await deleteExperimentTag(control, { experimentId, key })) return;
      throw new Fault("notFound", `Experiment ${experimentId} has no tag '${key}'.`);
    },
  }),
];

async function search(call: Call, request: z.output<typeof searchRequest>): Promise<object> {
  const isDeleted = wantsDeleted(request.view_type);
  const question = { ...questionOf(request), isDeleted, onlyId: call.access.experimentId };
  const { found, next } = await searchList(
    call.control,
    LISTED_EXPERIMENTS,
    question,
    pageOf(request),
  );
  return {
    experiments: found.map((experiment) => experimentShape(call, experiment)),
    next_page_token: pageToken(next),
  };
}

/** The tags are left out for a key that cannot read. */
function experimentShape({ c, access }: Call, experiment: Experiment): object {
  const { id, tags } = experiment;
  return {
    experiment_id: String(id),
    name: experiment.name,
    artifact_location: experiment.artifactLocation ?? `mlflow-artifacts:/${id}`,
    lifecycle_stage: lifecycleStage(experiment),
    creation_time: experiment.createdMs,
    last_update_time: experiment.updatedMs,
    tags:
      tags.length > 0 && access.has("read")
        ? tags.map(({ key, value }) => ({ key, value }))
        : undefined,
    effective_trace_archival_retention: retentionOf(tags, archiveAfterOf(c.env)),
  };
}
