import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { EXPERIMENTS, mlflowId, startRequest, TRACES } from "../support/client.ts";
import { chat, costOf, locationOf, request, span, usageOf } from "../support/spans.ts";
import { api, apiWith, count, emptyStorage, runCron } from "./harness.ts";

const DAY_MS = 86_400_000;
const sizeStats = (num_spans) => ({ "mlflow.trace.sizeStats": JSON.stringify({ num_spans }) });

const INFO = {
  client_request_id: "request-7",
  request_time: "2026-02-01T00:00:00.003Z",
  execution_duration: "0.30000000000000004s",
  state: "ERROR",
  request_preview: "stated question",
  trace_metadata: {
    "mlflow.trace.session": "stated",
    "mlflow.trace.tokenUsage": '{"input_tokens": 999, "output_tokens": 1, "total_tokens": 1000}',
    source: "app.py",
  },
  tags: { "mlflow.traceName": "stated name", team: "stated", stage: "stated", gone: "stated" },
  assessments: [
    {
      assessment_name: "early",
      feedback: { value: true },
      create_time: "2026-02-01T00:00:00Z",
      last_update_time: "2026-02-01T00:00:00Z",
    },
  ],
};
const root = span({
  end: 900,
  attributes: {
    "mlflow.spanInputs": "span question",
    "mlflow.spanOutputs": "span answer",
    "mlflow.traceTag.team": "span",
    "session.id": "span",
    "user.id": "ada",
  },
});
const call = span({ id: 2, parent: 1, attributes: chat(10, 5) });

test("what a client states, its spans and tag edits merge alike in any order", async () => {
  const steps = [
    () => api.start(INFO),
    () => api.start(INFO),
    () => api.sendRequest(request([root])),
    () => api.send([call]),
    () => api.tag("stage", "edited"),
  ];
  const orders = fc.shuffledSubarray(steps, { minLength: steps.length });
  const traces = [];
  for (const order of fc.sample(orders, { seed: 4, numRuns: 30 })) {
    await emptyStorage();
    for (const step of order) await step();
    traces.push(await api.trace());
  }
  expect(traces).toEqual(traces.map(() => traces[0]));
  const [{ trace_info }] = traces;
  expect(trace_info).toMatchObject({
    client_request_id: "request-7",
    request_time: INFO.request_time,
    execution_duration: "0.300s",
    state: "ERROR",
    request_preview: "stated question",
    response_preview: "span answer",
    trace_metadata: {
      "mlflow.trace.session": "stated",
      "mlflow.trace.user": "ada",
      source: "app.py",
    },
    tags: {
      "mlflow.traceName": "stated name",
      team: "stated",
      stage: "edited",
      "service.name": "test",
    },
    assessments: [{ assessment_name: "early" }],
  });
  expect(usageOf(trace_info)).toEqual({ input_tokens: 10, output_tokens: 5, total_tokens: 15 });
});

test("a client's own totals stand, in filters too, until spans give some", async () => {
  const cost = { "mlflow.trace.cost": '{"input_cost": 0.25, "output_cost": 0.5}' };
  const info = await api.start({ trace_metadata: { ...INFO.trace_metadata, ...cost } });
  expect([usageOf(info).total_tokens, costOf(info).total_cost]).toEqual([1000, 0.75]);
  await api.send([root]);
  expect(await api.find("total_tokens = 1000 AND cost = 0.75")).toEqual([1]);
  await api.send([call]);
  expect(await api.find("total_tokens = 15 AND cost < 0.01")).toEqual([1]);
});

test("a trace in progress is finished by its root, and a second call merges", async () => {
  await api.start({
    state: "IN_PROGRESS",
    request_time: INFO.request_time,
    tags: { a: "1", b: "1" },
  });
  await api.send([root]);
  const info = await api.start({ state: "IN_PROGRESS", tags: { b: "2" } });
  expect(info).toMatchObject({
    state: "OK",
    execution_duration: "0.897s",
    tags: { a: "1", b: "2" },
  });
});

test("the reply says that the spans are stored only once all of them are", async () => {
  const announce = async () => locationOf(await api.start({ trace_metadata: sizeStats(2) }));
  expect(await announce()).toBeUndefined();
  expect(locationOf(await api.info())).toBeUndefined();
  await api.send([call]);
  expect(await announce()).toBeUndefined();
  await api.send([root]);
  expect(await announce()).toBe("TRACKING_STORE");
});

test("a read waits for an announced span", async () => {
  await api.start({ state: "OK", trace_metadata: sizeStats(2) });
  await api.send([root]);
  let calls = 0;
  async function watch(_queries, run) {
    if (++calls === 3) await api.send([call]);
    return run();
  }
  const { spans, trace_info } = await apiWith({ watch }).trace();
  expect([spans.length, trace_info.trace_metadata["spanloft.incomplete"]]).toEqual([2, undefined]);
});

test("a trace whose announced span never comes is served, found and marked", async () => {
  await api.send([root]);
  await api.start({ state: "OK", trace_metadata: sizeStats(2) });
  await api.start({ state: "OK" }, 2);
  const { traces } = await api.ok(
    "GET",
    `${TRACES}/batchGet?trace_ids=${mlflowId(1)}&trace_ids=${mlflowId(2)}`,
  );
  expect(traces.map(({ spans }) => spans.length)).toEqual([1, 0]);
  expect(await api.find("metadata.spanloft.incomplete = 'true'")).toEqual([1, 2]);
});

test("an archived trace takes a late statement, and no tag write moves it", async () => {
  await api.send([root]);
  await api.archiveNow();
  const stale = {
    "mlflow.trace.spansLocation": "TRACKING_STORE",
    "mlflow.artifactLocation": "s3://x",
  };
  await api.start({ tags: { ...stale, late: "yes" } });
  for (const [key, value] of Object.entries(stale)) await api.tag(key, value);
  expect((await api.trace()).trace_info.tags).toMatchObject({
    late: "yes",
    "mlflow.trace.spansLocation": "ARCHIVE_REPO",
    "mlflow.artifactLocation": `mlflow-artifacts:/0/traces/${mlflowId(1)}/artifacts`,
  });
});

test("the first experiment keeps a trace, and an unknown or deleted one takes none", async () => {
  const [other, deleted] = [
    await api.createExperiment("other"),
    await api.createExperiment("gone"),
  ];
  await api.ok("POST", `${EXPERIMENTS}/delete`, { experiment_id: deleted });
  await api.send([root]);
  expect((await api.start({}, 1, other)).trace_location.mlflow_experiment.experiment_id).toBe("0");
  for (const experiment of [deleted, "999"]) {
    expect((await api.call("POST", TRACES, startRequest({}, 2, experiment))).status).toBe(404);
  }
  expect(await count("traces")).toBe(1);
});

test("a tag from any source can be deleted and set again", async () => {
  const remove = (key, trace = 1) =>
    api.call("DELETE", `/api/2.0/mlflow/traces/${mlflowId(trace)}/tags`, { key });
  await api.send([root]);
  await api.start(INFO);
  await api.tag("__proto__", "edited");
  for (const key of ["service.name", "gone", "__proto__", "mlflow.traceName"]) {
    expect([(await remove(key)).status, (await remove(key)).status]).toEqual([200, 404]);
    expect(Object.hasOwn((await api.info()).tags, key)).toBe(false);
    expect(await api.find(`tag.\`${key}\` IS NULL`)).toEqual([1]);
  }
  await api.tag("mlflow.traceName", "renamed");
  expect(await api.find("name = 'renamed'")).toEqual([1]);
  expect((await remove("any", 2)).status).toBe(404);
});

test("a tag waits seven days for its trace", async () => {
  await api.tag("early", "yes", 1);
  await api.tag("early", "yes", 2);
  vi.setSystemTime(Date.now() + 6 * DAY_MS);
  await runCron();
  await api.send([root]);
  vi.setSystemTime(Date.now() + 2 * DAY_MS);
  await runCron();
  await api.send([span({ trace: 2 })]);
  expect(await api.find("tag.early = 'yes'")).toEqual([1]);
  expect(await count("labels")).toBe(1);
});

test("every tag and metadata that a trace shows finds it", async () => {
  const odd = { 'a"b': "1", "c\\d": "2", "é.[0]": "3", $: "4" };
  await api.send([
    span({ parent: 9, attributes: chat(900, 9) }),
    span({ id: 2, parent: 1, attributes: chat(10, 5) }),
    span({ id: 3, parent: 1, attributes: chat(1, 1, "unpriced") }),
  ]);
  const info = await api.start({ ...INFO, trace_metadata: { ...INFO.trace_metadata, ...odd } });
  await api.start({}, 2);
  const shown = [
    ["tag", info.tags],
    ["metadata", info.trace_metadata],
  ].flatMap(([prefix, entries]) =>
    Object.entries(entries).map(([key, value]) => `${prefix}.\`${key}\` = '${value}'`),
  );
  expect(shown.length).toBeGreaterThan(18);
  for (const filter of shown) expect(await api.find(filter), filter).toContain(1);
  expect(await api.find(shown.join(" AND "))).toEqual([1]);
});

test.each([
  [{ trace_id: "tr-1" }, /trace_id/],
  [{ execution_duration: "soon" }, /execution_duration/],
  [{ tags: { count: 1 } }, /tags/],
])("the statement %j is refused with the cause", async (info, message) => {
  const { status, body } = await api.call("POST", TRACES, startRequest(info));
  expect([status, body.message]).toEqual([400, expect.stringMatching(message)]);
});
