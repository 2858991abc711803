// MLflow's TypeScript packages do not install here. The requests below follow their public source.
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { ARTIFACTS, EXPERIMENTS, mlflowId, traceFile } from "../support/client.ts";
import { plainAttributes, START_NS, span, spanId, traceId, usageOf } from "../support/spans.ts";
import {
  api,
  apiWith,
  bucketWith,
  count,
  emptyStorage,
  objectKeys,
  rows,
  runCron,
} from "./harness.ts";

const ATTACHMENT = "attachments/0b8f6c1e-4d0a-4c55-9a57-3c6f4f1f2a10";
const base64 = (hex) => Buffer.from(hex, "hex").toString("base64");
const put = async (path, body) => {
  const response = await api.fetch(path, { method: "PUT", body });
  return { status: response.status, body: await response.json() };
};
const get = async (path) => (await api.fetch(path)).text();

const VALUES = {
  whole: "1.0",
  large: "1152921504606846977",
  nan: "NaN",
  nothing: "null",
  digits: '"5"',
  ordered: '{"z": 1, "2": [{"y": 2.5}], "1": "é"}',
};

/** `spell` writes a value, given as JSON, in the way of one SDK. */
function tracesJson(spell, { trace_id = base64(traceId(1)), noParent = "null" } = {}) {
  const one = (id, attributes) => {
    const all = { "mlflow.traceRequestId": `"${mlflowId(1)}"`, ...attributes };
    const start = START_NS + BigInt(id) * 1_000_000n;
    return `{"trace_id": "${trace_id}", "span_id": "${base64(spanId(id))}", "name": "span ${id}",
      "parent_span_id": ${id === 1 ? noParent : `"${base64(spanId(1))}"`},
      "start_time_unix_nano": ${start}, "end_time_unix_nano": ${start + 10_000_000n},
      "status": {"code": "STATUS_CODE_ERROR", "message": "failed"},
      "events": [{"name": "retry", "time_unix_nano": ${start}, "attributes": {"attempt": 2}}],
      "links": [{"trace_id": "${mlflowId(9)}", "span_id": "${spanId(9)}", "attributes": null}],
      "attributes": {${Object.entries(all).map(([key, json]) => `"${key}": ${spell(json)}`)}}}`;
  };
  const call = {
    "mlflow.spanType": '"LLM"',
    "mlflow.spanInputs": '{"question": "Where is Zürich?"}',
    "mlflow.chat.tokenUsage": '{"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}',
  };
  return `{"spans": [${one(1, VALUES)}, ${one(2, call)}]}`;
}

const FROM_PYTHON = tracesJson(JSON.stringify);
// That SDK encodes the trace's ID with its `tr-`, which gives other bytes.
const FROM_TYPESCRIPT = tracesJson((json) => json, {
  trace_id: base64("ab".repeat(16)),
  noParent: '""',
});
const otlpCopy = [
  span({
    attributes: { "mlflow.traceRequestId": mlflowId(1), whole: "1.0", long: "x".repeat(900) },
  }),
];

test.each([
  ["Python", FROM_PYTHON],
  ["TypeScript", FROM_TYPESCRIPT],
])("the traces.json of %s keeps its types, is searched, and is built again", async (_sdk, body) => {
  expect(await put(traceFile("traces.json"), body)).toEqual({ status: 200, body: {} });
  for (const move of [() => {}, api.archiveNow]) {
    await move();
    const text = await get(traceFile("traces.json"));
    const [root] = JSON.parse(text).spans;
    expect(root).toMatchObject({
      trace_id: base64(traceId(1)),
      parent_span_id: null,
      attributes: VALUES,
      status: { code: "STATUS_CODE_ERROR", message: "failed" },
      events: [{ name: "retry", attributes: { attempt: 2 } }],
      links: [{ trace_id: mlflowId(9), span_id: spanId(9) }],
    });
    expect(text).toContain(`"start_time_unix_nano":${START_NS + 1_000_000n},`);
    const { spans, trace_info } = await api.trace();
    expect(spans[0].attributes.slice(1, 6).map(({ value }) => value)).toEqual([
      { double_value: 1 },
      { int_value: VALUES.large },
      { double_value: "NaN" },
      {},
      { string_value: "5" },
    ]);
    expect(usageOf(trace_info).total_tokens).toBe(9);
    expect(await api.find("span.type = 'LLM' AND text ILIKE '%zÜrich%'")).toEqual([1]);
  }
});

test("the plugins' sequence gives one trace, repeated or not, with or without an OTLP copy", async () => {
  const results = [];
  for (const sendsCopy of [false, true]) {
    await emptyStorage();
    expect((await api.call("GET", `${EXPERIMENTS}/get-by-name?experiment_name=code`)).status).toBe(
      404,
    );
    const experiment = await api.createExperiment("code", { source: "plugin" });
    for (let attempt = 0; attempt < 2; attempt++) {
      const { tags } = await api.start({ state: "OK", execution_duration: "1e-7s" }, 1, experiment);
      const folder = new URL(tags["mlflow.artifactLocation"]).pathname;
      expect((await put(`${ARTIFACTS}${folder}/traces.json`, FROM_TYPESCRIPT)).status).toBe(200);
      if (sendsCopy) await api.send(otlpCopy, { "x-mlflow-experiment-id": experiment });
    }
    results.push([await get(traceFile("traces.json", 1, experiment)), await count("spans")]);
  }
  expect(results[1]).toEqual([results[0][0], 2]);
});

test("Python's OTLP copy beats its upload in either order, and is not stored twice", async () => {
  const upload = () => put(traceFile("traces.json"), FROM_PYTHON);
  await upload();
  await api.send(otlpCopy);
  const uploadFirst = await api.trace();
  await emptyStorage();
  await api.send(otlpCopy);
  await upload();
  expect(await api.trace()).toEqual(uploadFirst);
  expect(uploadFirst.trace_info.tags["service.name"]).toBe("test");
  expect(await rows("SELECT sum(span_count) AS n FROM contents")).toEqual([{ n: 2 }]);
});

test("of a dual export, the copy with types wins in either order", async () => {
  const id = mlflowId(1);
  const typed = span({ attributes: { "mlflow.traceRequestId": id, count: 5 } });
  const stringified = span({ attributes: { "mlflow.traceRequestId": `"${id}"`, count: "5" } });
  for (const copies of [
    [typed, stringified],
    [stringified, typed],
  ]) {
    await emptyStorage();
    for (const copy of copies) await api.send([copy]);
    expect(plainAttributes((await api.trace()).spans[0].attributes).count).toBe(5);
  }
});

test.each([
  ["{}", /no spans/],
  ['{"spans": [1]}', /spans\.0 is not an object/],
  ['{"spans": [{"start_time_unix_nano": "soon"}]}', /spans\.0\.start_time_unix_nano/],
  ['{"spans": [{"name": "no ID"}]}', /span_id/],
  ['{"spans": [', /line 1, column 12/],
  [FROM_PYTHON.replaceAll(mlflowId(1), mlflowId(2)), /not a span of/],
])("the upload %# is refused with the cause", async (body, message) => {
  const reply = await put(traceFile("traces.json"), body);
  expect([reply.status, reply.body.message]).toEqual([400, expect.stringMatching(message)]);
  expect(await count("traces")).toBe(0);
});

test("an attachment reads back as bytes that no browser runs, and goes with its trace", async () => {
  await api.start();
  const bytes = Buffer.from("<script>alert(1)</script>\xff", "latin1");
  for (const body of ["first attempt", bytes])
    expect((await put(traceFile(ATTACHMENT), body)).status).toBe(200);
  const response = await api.fetch(traceFile(ATTACHMENT));
  expect(Buffer.from(await response.arrayBuffer())).toEqual(bytes);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "x-content-type-options": "nosniff",
  });
  await api.runPass();
  expect(await objectKeys()).toHaveLength(1);
  await api.deleteTraces([1]);
  await api.runPass();
  expect([await objectKeys(), await count("objects")]).toEqual([[], 0]);
});

test("a run's files are listed a folder at a time, and deleted by folder", async () => {
  const run = await api.createRun();
  const root = `0/${run}/artifacts`;
  for (const name of ["a.json", "logs/b é.txt", "logs/old/c", "logs0"]) {
    await put(`${ARTIFACTS}/${root}/${encodeURI(name)}`, name);
  }
  const list = async (path) => (await api.ok("GET", `${ARTIFACTS}?path=${root}${path}`)).files;
  expect(await list("/logs")).toEqual([
    { path: "b é.txt", is_dir: false, file_size: 13 },
    { path: "old", is_dir: true },
  ]);
  expect(await list("/a.json")).toEqual([]);
  const { files } = await api.ok(
    "GET",
    `/api/2.0/mlflow/artifacts/list?run_id=${run}&path=logs/old`,
  );
  expect(files).toEqual([{ path: "logs/old/c", is_dir: false, file_size: 10 }]);
  await api.ok("DELETE", `${ARTIFACTS}/${root}/logs`);
  expect((await list("")).map(({ path }) => path)).toEqual(["a.json", "logs0"]);
});

test("a path reaches only the trace or run that it names", async () => {
  const other = await api.createExperiment("other");
  const run = await api.createRun();
  await api.send([span()]);
  await put(traceFile(ATTACHMENT), "secret");
  const refused = {
    [traceFile("traces.json", 1, other)]: 404,
    [traceFile(ATTACHMENT, 1, other)]: 404,
    [traceFile(ATTACHMENT, 2)]: 404,
    [`${ARTIFACTS}/${other}/${run}/artifacts/a`]: 404,
    [`${ARTIFACTS}/0/${traceId(1)}/artifacts/${ATTACHMENT}`]: 404,
    [`${ARTIFACTS}/0/${run}/artifacts/..%2F..%2Ftraces/${mlflowId(1)}/artifacts/${ATTACHMENT}`]: 400,
    [`${ARTIFACTS}/0/${run}/artifacts/a%5Cb`]: 400,
    [`${ARTIFACTS}/0/2026-02-01/pack.otlp`]: 400,
  };
  for (const [path, status] of Object.entries(refused)) {
    expect([(await api.fetch(path)).status, (await put(path, FROM_PYTHON)).status], path).toEqual([
      status,
      status,
    ]);
  }
  expect((await put(traceFile("notes.txt"), "")).status).toBe(400);
  expect([await count("objects WHERE state = 'live'"), await count("spans")]).toEqual([1, 1]);
});

test("a file that is replaced while it is being read is read in its new version", async () => {
  await api.send([span()]);
  await put(traceFile(ATTACHMENT), "old");
  let reads = 0;
  async function getAfterReplacement(...args) {
    if (reads++ === 0) {
      await put(traceFile(ATTACHMENT), "new");
      await runCron();
    }
    return env.ARCHIVE.get(...args);
  }
  const slow = apiWith({ ARCHIVE: bucketWith({ get: getAfterReplacement }) });
  expect(await (await slow.fetch(traceFile(ATTACHMENT))).text()).toBe("new");
});
