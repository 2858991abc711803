import { expect } from "vitest";
import { encodeRequest } from "./proto.ts";
import { request, traceId } from "./spans.ts";

export const TRACES = "/api/3.0/mlflow/traces";
export const EXPERIMENTS = "/api/2.0/mlflow/experiments";
export const RUNS = "/api/2.0/mlflow/runs";
export const ARTIFACTS = "/api/2.0/mlflow-artifacts/artifacts";
export const PROTOBUF = { "content-type": "application/x-protobuf" };
export const JSON_TYPE = { "content-type": "application/json" };

export const mlflowId = (trace) => `tr-${typeof trace === "number" ? traceId(trace) : trace}`;

export function startRequest(info, trace = 1, experiment_id = "0") {
  const trace_location = { type: "MLFLOW_EXPERIMENT", mlflow_experiment: { experiment_id } };
  return { trace: { trace_info: { trace_id: mlflowId(trace), trace_location, ...info } } };
}

export const traceFile = (name, trace = 1, experiment = "0") =>
  `${ARTIFACTS}/${experiment}/traces/${mlflowId(trace)}/artifacts/${name}`;

/** Spanloft's API over any `fetch(path, init)`. A trace is named by its number or its hex ID. */
export function client(fetch) {
  async function call(method, path, body) {
    const response = await fetch(path, { method, headers: JSON_TYPE, body: JSON.stringify(body) });
    return { status: response.status, body: await response.json() };
  }
  async function ok(method, path, body) {
    const reply = await call(method, path, body);
    expect(reply, `${method} ${path}`).toMatchObject({ status: 200, body: reply.body });
    return reply.body;
  }
  const post = (body, headers) => fetch("/v1/traces", { method: "POST", body, headers });
  async function sendRequest(otlp, headers = {}) {
    const response = await post(encodeRequest(otlp), { ...PROTOBUF, ...headers });
    expect([response.status, Buffer.from(await response.arrayBuffer()).toString()]).toEqual([
      200,
      "",
    ]);
  }
  const setTag = (key, value, experiment_id = "0") =>
    ok("POST", `${EXPERIMENTS}/set-experiment-tag`, { experiment_id, key, value });
  const search = (options = {}, experiments = ["0"]) =>
    ok("POST", `${TRACES}/search`, {
      locations: experiments.map((experiment_id) => ({ mlflow_experiment: { experiment_id } })),
      ...options,
    });
  const runPass = () => ok("POST", "/api/v1/archive/run");

  return {
    fetch,
    call,
    ok,
    post,
    sendRequest,
    setTag,
    runPass,
    send: (spans, headers) => sendRequest(request(spans), headers),
    info: async (trace = 1) => (await ok("GET", `${TRACES}/${mlflowId(trace)}`)).trace.trace_info,
    trace: async (trace = 1) =>
      (await ok("GET", `${TRACES}/get?trace_id=${mlflowId(trace)}`)).trace,
    otlp: (trace = 1) => ok("GET", `/api/v1/traces/${mlflowId(trace)}/otlp`),
    async otlpBytes(trace = 1) {
      const headers = { accept: PROTOBUF["content-type"] };
      const response = await fetch(`/api/v1/traces/${mlflowId(trace)}/otlp`, { headers });
      expect([response.status, response.headers.get("content-type")]).toEqual([
        200,
        headers.accept,
      ]);
      return Buffer.from(await response.arrayBuffer());
    },
    search,
    /** The numbers of the traces on all pages of a search. */
    async find(filter, options = {}, experiments = ["0"]) {
      const numbers = [];
      for (let page_token = ""; page_token !== undefined; ) {
        const page = await search({ filter, page_token, ...options }, experiments);
        numbers.push(
          ...(page.traces ?? []).map(({ trace_id }) => Number(`0x${trace_id.slice(3)}`)),
        );
        page_token = page.next_page_token;
      }
      return numbers;
    },
    start: async (info = {}, trace = 1, experiment = "0") =>
      (await ok("POST", TRACES, startRequest(info, trace, experiment))).trace.trace_info,
    tag: (key, value, trace = 1) =>
      ok("PATCH", `${TRACES}/${mlflowId(trace)}/tags`, { key, value }),
    deleteTraces: async (traces, experiment_id = "0") =>
      (
        await ok("POST", `${TRACES}/delete-traces`, {
          experiment_id,
          request_ids: traces.map(mlflowId),
        })
      ).traces_deleted,
    createRun: async (options = {}) =>
      (await ok("POST", `${RUNS}/create`, { experiment_id: "0", ...options })).run.info.run_id,
    createExperiment: async (name, tags) =>
      (await ok("POST", `${EXPERIMENTS}/create`, { name, tags })).experiment_id,
    async assess(assessment, trace = 1) {
      const body = { assessment: { assessment_name: "quality", ...assessment } };
      return (await ok("POST", `${TRACES}/${mlflowId(trace)}/assessments`, body)).assessment;
    },
    createKey: async (scopes, experiment_id) =>
      (await ok("POST", "/api/v1/keys", { name: "test", scopes, experiment_id })).key,
    setPolicy: (policy, experiment = "0") =>
      ok("PUT", `/api/v1/experiments/${experiment}/policy`, policy),
    status: () => ok("GET", "/api/v1/status"),
    async restore() {
      for (;;) {
        const report = await ok("POST", "/api/v1/archive/restore");
        if (!report.more) return report;
      }
    },
    async archiveNow(experiment = "0") {
      await setTag("mlflow.trace.archiveNow", "{}", experiment);
      return runPass();
    },
  };
}
