import { z } from "zod";
import { deleteRunTag } from "../../ingest/edits.ts";
import { limits } from "../../model/limits.ts";
import { searchList } from "../../read/lists.ts";
import { LISTED_RUNS } from "../../store/control/runs/fields.ts";
import {
  changeRun,
  createRun,
  getRun,
  inputsByKey,
  loadMetricHistory,
  RUN_NAME_TAG,
  type Run,
  type RunChange,
} from "../../store/control/runs/runs.ts";
import type { Access, Permission } from "../access.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { offsetToken, pageOf, pageToken, questionOf, searchFields } from "../paging.ts";
import { experimentId, experimentIds, integer, isObject, message, shortText } from "../request.ts";
import { listSize, viewType, wantsDeleted } from "./lifecycle.ts";
import { metricShape, onlyLinkedPrompts, runInfoShape, runShape } from "./run-shape.ts";
import { byKey, tagFields, tagKey, tagList } from "./tags.ts";

const RUNS = "/api/2.0/mlflow/runs";

const tags = tagList(limits.traceTagChars);
const keyAndValue = tagFields(limits.traceTagChars);

/** Protobuf JSON writes NaN and the infinities as strings, and may write any number as one. */
const METRIC_VALUE = /^(?:NaN|-?Infinity|-?\d+(?:\.\d*)?(?:[eE][+-]?\d+)?)$/;

const metricFields = {
  key: tagKey,
  value: z
    .unknown()
    .transform((value) => (typeof value === "string" ? value : JSON.stringify(value)))
    .pipe(z.string().regex(METRIC_VALUE, "expected a number, NaN, Infinity or -Infinity"))
    .transform((text) => String(Number(text))),
  timestamp: integer,
  step: integer.default(0),
  model_id: shortText.default(""),
  dataset_name: z.string().max(limits.nameChars).default(""),
  dataset_digest: shortText.default(""),
};

const datasetInput = message({
  dataset: z.object({ name: z.string(), digest: z.string() }).catchall(z.string()),
  tags,
});

/** The schema of a request about one run. Older clients send `run_uuid` in place of `run_id`. */
function aboutRun<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess(
    (input) => (isObject(input) ? { run_id: input.run_uuid, ...input } : input),
    message({ run_id: z.string(), ...shape }),
  );
}

const batchRequest = aboutRun({
  metrics: z.array(message(metricFields)).max(limits.batchItems).default([]),
  params: tags,
  tags,
});
const inputsRequest = aboutRun({
  datasets: z.array(datasetInput).default([]),
  models: z
    .array(message({ model_id: shortText }))
    .max(limits.batchItems)
    .default([]),
});
const outputsRequest = aboutRun({
  models: z
    .array(message({ model_id: shortText, step: integer.default(0) }))
    .max(limits.batchItems),
});

export const runEndpoints = [
  endpoint(`POST ${RUNS}/create`, ["ingest"], {
    body: message({
      // MLflow has no such field. `spanloft import` sends it, so that a run keeps its ID.
      run_id: z
        .string()
        .regex(/^[0-9a-f]{32}$/, "expected 32 hex digits")
        .optional(),
      experiment_id: experimentId,
      user_id: shortText.default(""),
      run_name: shortText.optional(),
      start_time: integer.optional(),
      tags,
    }),
    async handle({ access, control, body }) {
      const id = body.run_id ?? crypto.randomUUID().replaceAll("-", "");
      const given = byKey(body.tags);
      const runName = body.run_name || given[RUN_NAME_TAG] || `run-${id.slice(0, 8)}`;
      const run = await createRun(control, {
        id,
        experimentId: access.reach(body.experiment_id),
        userId: body.user_id,
        status: "RUNNING",
        startMs: body.start_time ?? Date.now(),
        tags: { ...given, [RUN_NAME_TAG]: runName },
      });
      return { run: runShape(run) };
    },
  }),
  endpoint(`GET ${RUNS}/get`, ["ingest", "read"], {
    query: aboutRun({}),
    async handle({ access, control, query }) {
      return { run: runShape(asSeenBy(access, await getRun(control, query.run_id))) };
    },
  }),
  endpoint(`POST ${RUNS}/update`, ["ingest"], {
    body: aboutRun({
      status: z.enum(["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"]).optional(),
      end_time: integer.optional(),
      run_name: shortText.optional(),
    }),
    async handle({ access, control, body: { run_id, status, end_time, run_name } }) {
      const change: RunChange = { status, endMs: end_time };
      if (run_name) change.tags = { [RUN_NAME_TAG]: run_name };
      return { run_info: runInfoShape(asSeenBy(access, await changeRun(control, run_id, change))) };
    },
  }),
  endpoint(`POST ${RUNS}/delete-tag`, ["edit"], {
    body: aboutRun({ key: z.string() }),
    handle: ({ storage, body }) => deleteRunTag(storage, body.run_id, body.key),
  }),
  endpoint(`POST ${RUNS}/search`, ["read"], {
    body: message({
      experiment_ids: experimentIds,
      run_view_type: viewType,
      max_results: listSize,
      ...searchFields,
    }),
    async handle({ access, control, body }) {
      const experimentIds = access.reachAll(body.experiment_ids);
      const isDeleted = wantsDeleted(body.run_view_type);
      const question = { ...questionOf(body), experimentIds, isDeleted };
      const { found, next } = await searchList(control, LISTED_RUNS, question, pageOf(body));
      return { runs: found.map(runShape), next_page_token: pageToken(next) };
    },
  }),
  endpoint("GET /api/2.0/mlflow/metrics/get-history", ["read"], {
    query: aboutRun({ metric_key: z.string(), max_results: listSize, page_token: offsetToken }),
    async handle({ control, query }) {
      const { run_id, metric_key, max_results: limit, page_token: offset } = query;
      // This throws if the run does not exist, or is outside the key's experiment.
      await getRun(control, run_id);
      const points = await loadMetricHistory(control, run_id, metric_key, { offset, limit });
      const next = points.length === limit ? [offset + limit] : undefined;
      return { metrics: points.map(metricShape), next_page_token: pageToken(next) };
    },
  }),
  changeEndpoint("delete", ["admin"], aboutRun({}), () => ({ isDeleted: true })),
  changeEndpoint("restore", ["admin"], aboutRun({}), () => ({ isDeleted: false })),
  changeEndpoint("set-tag", ["ingest"], aboutRun(keyAndValue), (tag) => ({ tags: byKey([tag]) })),
  changeEndpoint("log-parameter", ["ingest"], aboutRun(keyAndValue), (param) => ({
    params: byKey([param]),
  })),
  changeEndpoint("log-metric", ["ingest"], aboutRun(metricFields), (point) =>
    loggingOf(point.run_id, [point]),
  ),
  changeEndpoint("log-batch", ["ingest"], batchRequest, (batch) => ({
    ...loggingOf(batch.run_id, batch.metrics),
    params: byKey(batch.params),
    tags: byKey(batch.tags),
  })),
  changeEndpoint("log-inputs", ["ingest"], inputsRequest, ({ datasets, models }) => ({
    inputs: inputsByKey([...datasets, ...models]),
  })),
  changeEndpoint("outputs", ["ingest"], outputsRequest, ({ models }) => ({
    inputs: inputsByKey(models),
  })),
];

/** Declares an endpoint that makes one change to a run, and answers with `{}`. */
function changeEndpoint<Body extends { run_id: string }>(
  action: string,
  permission: Permission,
  schema: z.ZodType<Body>,
  toChange: (body: Body) => RunChange,
): Endpoint {
  return endpoint(`POST ${RUNS}/${action}`, permission, {
    body: schema,
    async handle({ control, body }) {
      await changeRun(control, body.run_id, toChange(body));
    },
  });
}

/**
 * A client must fetch its run in order to end it, so a key that cannot read gets the run without
 * its content.
 */
function asSeenBy(access: Access, run: Run): Run {
  if (access.has("read")) return run;
  return {
    ...run,
    userId: "",
    tags: onlyLinkedPrompts(run.tags),
    params: {},
    metrics: {},
    inputs: {},
  };
}

function loggingOf(runId: string, points: z.output<z.ZodObject<typeof metricFields>>[]): RunChange {
  const ofModels = points.filter(({ model_id }) => model_id !== "");
  return {
    metrics: points.map(({ key, value, timestamp, step }) => [key, value, timestamp, step]),
    modelPoints: ofModels.map(({ model_id, key, timestamp, step, value, ...rest }) => ({
      modelId: model_id,
      point: [key, timestamp, step, runId, value, rest.dataset_name, rest.dataset_digest],
    })),
  };
}
