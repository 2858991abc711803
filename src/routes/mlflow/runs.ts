import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { findPage } from "../../read/page.ts";
import { parseFilters } from "../../search/parse.ts";
import { RUNS } from "../../store/control/runs/fields.ts";
import {
  changeRun,
  createRun,
  getRun,
  inputsByKey,
  loadMetricHistory,
  loadRuns,
  RUN_NAME_TAG,
  type Run,
  type RunChange,
  type RunMetric,
} from "../../store/control/runs/runs.ts";
import { Search } from "../../store/sql/search/search.ts";
import { type AppContext, router } from "../context.ts";
import { pageToken, searchFields, tokenOf } from "../paging.ts";
import {
  bodyOf,
  experimentId,
  experimentIds,
  integer,
  integerIn,
  isObject,
  message,
  queryOf,
} from "../request.ts";
import { listSize, viewType, wantsDeleted } from "./lifecycle.ts";
import { metricShape, runInfoShape, runShape } from "./run-shape.ts";
import { byKey, tagFields, tagKey, tagList } from "./tags.ts";

const name = z.string().max(limits.keyChars);
const tags = tagList(limits.traceTagChars);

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
};

const datasetInput = message({
  dataset: z.object({ name: z.string(), digest: z.string() }).catchall(z.string()),
  tags,
});

/** A request about one run, which older clients name by `run_uuid`. */
function aboutRun<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess(
    (input) => (isObject(input) ? { run_id: input.run_uuid, ...input } : input),
    message({ run_id: z.string(), ...shape }),
  );
}

const createRequest = message({
  experiment_id: experimentId,
  user_id: name.default(""),
  run_name: name.optional(),
  start_time: integer.optional(),
  tags,
});
const updateRequest = aboutRun({
  status: z.enum(["RUNNING", "SCHEDULED", "FINISHED", "FAILED", "KILLED"]).optional(),
  end_time: integer.optional(),
  run_name: name.optional(),
});
const getRequest = aboutRun({});
const deleteTagRequest = aboutRun({ key: z.string() });
const historyRequest = aboutRun({
  metric_key: z.string(),
  max_results: listSize,
  page_token: tokenOf(z.tuple([integerIn(0)])),
});
const searchRequest = message({
  experiment_ids: experimentIds,
  run_view_type: viewType,
  max_results: listSize,
  ...searchFields,
});

export const runRoutes = router();

runRoutes.post("/runs/create", async (c) => {
  const request = await bodyOf(c, createRequest);
  const id = crypto.randomUUID().replaceAll("-", "");
  const given = byKey(request.tags);
  const run = await createRun(c.var.storage.control, {
    id,
    experimentId: c.var.access.reach(request.experiment_id),
    userId: request.user_id,
    status: "RUNNING",
    startMs: request.start_time ?? Date.now(),
    tags: {
      ...given,
      [RUN_NAME_TAG]: request.run_name || given[RUN_NAME_TAG] || `run-${id.slice(0, 8)}`,
    },
  });
  return c.json({ run: runShape(run) });
});

runRoutes.get("/runs/get", async (c) =>
  c.json({
    run: runShape(visible(c, await getRun(c.var.storage.control, queryOf(c, getRequest).run_id))),
  }),
);

runRoutes.post("/runs/update", async (c) => {
  const { run_id, status, end_time, run_name } = await bodyOf(c, updateRequest);
  const change: RunChange = { status, endMs: end_time };
  if (run_name) change.tags = { [RUN_NAME_TAG]: run_name };
  return c.json({
    run_info: runInfoShape(visible(c, await changeRun(c.var.storage.control, run_id, change))),
  });
});

runRoutes.post("/runs/delete-tag", async (c) => {
  const { control } = c.var.storage;
  const { run_id, key } = await bodyOf(c, deleteTagRequest);
  if (!Object.hasOwn((await getRun(control, run_id)).tags, key)) {
    throw new Fault("notFound", `Run ${run_id} has no tag '${key}'.`);
  }
  await changeRun(control, run_id, { tags: { [key]: null } });
  return c.json({});
});

runRoutes.post("/runs/search", async (c) => {
  const { control } = c.var.storage;
  const { max_results: limit, page_token: after, ...request } = await bodyOf(c, searchRequest);
  const search = new Search(RUNS, {
    experimentIds: c.var.access.reachAll(request.experiment_ids),
    filter: parseFilters([request.filter]),
    orderings: request.order_by,
    isDeleted: wantsDeleted(request.run_view_type),
  });
  const { ids, next } = await findPage(control, search, { limit, after });
  return c.json({
    runs: (await loadRuns(control, ids)).map(runShape),
    next_page_token: pageToken(next),
  });
});

runRoutes.get("/metrics/get-history", async (c) => {
  const { run_id, metric_key, max_results: limit, page_token } = queryOf(c, historyRequest);
  const [offset] = page_token ?? [0];
  await getRun(c.var.storage.control, run_id);
  const points = await loadMetricHistory(c.var.storage.control, run_id, metric_key, {
    offset,
    limit,
  });
  const next = points.length === limit ? [offset + limit] : undefined;
  return c.json({ metrics: points.map(metricShape), next_page_token: pageToken(next) });
});

/** A key that cannot read gets what a client needs to end the run. */
function visible(c: AppContext, run: Run): Run {
  return c.var.access.has("read")
    ? run
    : { ...run, userId: "", tags: {}, params: {}, metrics: {}, inputs: {} };
}

/** Adds a route that changes a run and answers with nothing. */
function onChange<Shape extends z.ZodRawShape>(
  path: string,
  shape: Shape,
  toChange: (request: z.output<z.ZodObject<Shape>>) => RunChange,
): void {
  const request = aboutRun(shape) as z.ZodType<z.output<z.ZodObject<Shape>> & { run_id: string }>;
  runRoutes.post(`/runs/${path}`, async (c) => {
    const body = await bodyOf(c, request);
    await changeRun(c.var.storage.control, body.run_id, toChange(body));
    return c.json({});
  });
}

function asMetric(point: z.output<z.ZodObject<typeof metricFields>>): RunMetric {
  return [point.key, point.value, point.timestamp, point.step];
}

onChange("delete", {}, () => ({ isDeleted: true }));
onChange("restore", {}, () => ({ isDeleted: false }));
onChange("set-tag", tagFields(limits.traceTagChars), (tag) => ({ tags: byKey([tag]) }));
onChange("log-parameter", tagFields(limits.traceTagChars), (param) => ({ params: byKey([param]) }));
onChange("log-metric", metricFields, (point) => ({ metrics: [asMetric(point)] }));
onChange(
  "log-batch",
  {
    metrics: z.array(message(metricFields)).max(limits.batchItems).default([]),
    params: tags,
    tags,
  },
  (batch) => ({
    metrics: batch.metrics.map(asMetric),
    params: byKey(batch.params),
    tags: byKey(batch.tags),
  }),
);
onChange("log-inputs", { datasets: z.array(datasetInput).default([]) }, ({ datasets }) => ({
  inputs: inputsByKey(datasets),
}));
