import { expect, test } from "vitest";
import { JSON_TYPE, mlflowId } from "../support/client.ts";
import { request, span, spanId, traceId } from "../support/spans.ts";
import { api, apiWithKey, count, invoke } from "./harness.ts";

const SCORES = "/api/public/scores";
const INGESTION = "/api/public/ingestion";
const OTEL = "/api/public/otel/v1/traces";
const score = { id: "s-1", traceId: traceId(1), name: "quality", value: 0.5 };
const stored = async () => (await api.info()).assessments;

function sendAs(publicKey, secretKey, trace, headers = {}) {
  const authorization = `Basic ${btoa(`${publicKey}:${secretKey}`)}`;
  return invoke(`https://spanloft.test${OTEL}`, {
    method: "POST",
    headers: { ...JSON_TYPE, authorization, ...headers },
    body: JSON.stringify(request([span({ trace })])),
  });
}

test("the header, a numeric public key or the secret key chooses the experiment", async () => {
  const app = await api.createExperiment("app");
  const [open, limited] = [await api.createKey(["ingest"]), await api.createKey(["ingest"], app)];
  const replies = [
    await sendAs("pk-lf-1", open, 1),
    await sendAs(app, open, 2),
    await sendAs("pk-lf-1", limited, 3),
    await sendAs(app, open, 4, { "x-mlflow-experiment-id": "0" }),
    await sendAs("0", limited, 5),
    await sendAs("99", open, 6),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 200, 403, 404]);
  expect(await replies[4].json()).toMatchObject({ code: 7 });
  expect((await api.find("")).toSorted()).toEqual([1, 4]);
  expect((await api.find("", {}, [app])).toSorted()).toEqual([2, 3]);
});

test("the project is the key's experiment, and a trace's address leads to the viewer", async () => {
  const app = await api.createExperiment("app");
  const { data } = await (await apiWithKey(["ingest"], app)).ok("GET", "/api/public/projects");
  expect(data).toMatchObject([{ id: app, name: "app" }]);
  const page = await api.fetch(`/project/${app}/traces/${traceId(1)}`);
  expect(page.headers.get("location")).toBe(`/traces/${mlflowId(1)}`);
});

test("every type of score becomes feedback, before or after its trace", async () => {
  const early = [
    { ...score, comment: "fair", metadata: { by: "ann", n: [1] }, environment: "prod" },
    { ...score, id: "any text ✓", value: 0, dataType: "BOOLEAN", observationId: spanId(1) },
  ];
  expect((await api.call("POST", SCORES, early)).status).toBe(202);
  await api.send([span()]);
  const body = { ...score, id: null, value: "good", dataType: "CATEGORICAL" };
  const event = { id: "e", type: "score-create", timestamp: "2026-01-02T03:04:05.000Z", body };
  expect(await api.ok("POST", INGESTION, { batch: [event] })).toEqual({
    successes: [{ id: "e", status: 201 }],
    errors: [],
  });
  const text = { ...score, id: "s-2", value: "Long.", dataType: "TEXT", source: "ANNOTATION" };
  expect(await api.ok("POST", SCORES, text)).toEqual({ id: "s-2" });
  expect(await stored()).toMatchObject([
    {
      assessment_id: "s-1",
      feedback: { value: 0.5 },
      rationale: "fair",
      metadata: { by: "ann", n: "[1]", "langfuse.environment": "prod" },
      source: { source_type: "CODE", source_id: "langfuse" },
    },
    { feedback: { value: false }, span_id: spanId(1) },
    { feedback: { value: "good" }, create_time: expect.stringContaining("2026-01-02T03:04:05") },
    { feedback: { value: "Long." }, source: { source_type: "HUMAN" } },
  ]);
});

test.each([true, false])("a score sent again replaces itself (trace first: %s)", async (first) => {
  const app = await apiWithKey(["ingest"], "0");
  if (first) await app.send([span()]);
  const versions = [
    [{ ...score, comment: "kept", metadata: { a: "1" } }],
    [{ ...score, value: 1 }],
    [
      { ...score, value: 2 },
      { ...score, comment: "kept" },
    ],
    [{ ...score, comment: "kept", metadata: { b: "2" } }],
  ];
  for (const scores of versions) expect((await app.call("POST", SCORES, scores)).status).toBe(202);
  if (!first) await app.send([span()]);
  expect(await stored()).toMatchObject([
    { feedback: { value: 0.5 }, rationale: "kept", metadata: { a: "1", b: "2" } },
  ]);
  await app.ok("POST", SCORES, { ...score, value: 3 });
  expect(await stored()).toMatchObject([{ feedback: { value: 3 }, rationale: "kept" }]);
});

test("a score replaces nothing that its key must not change", async () => {
  await api.send([span()]);
  await api.assess({ assessment_id: "review", feedback: { value: 1 } });
  await api.ok("POST", SCORES, score);
  const before = await stored();
  const changed = { ...score, value: 0, metadata: { a: "1" } };
  const app = await apiWithKey(["ingest"]);
  const page = await apiWithKey(["feedback"]);
  const stranger = await apiWithKey(["admin"], await api.createExperiment("other"));
  const replies = [
    await app.call("POST", SCORES, { ...changed, id: "review" }),
    await app.call("POST", SCORES, { ...changed, observationId: spanId(1) }),
    await page.call("POST", SCORES, changed),
    await page.call("POST", SCORES, [score, { ...score, traceId: traceId(2) }]),
    await page.call("POST", INGESTION, { batch: [], padding: "x".repeat(20_000) }),
    await stranger.call("POST", SCORES, changed),
    await stranger.call("POST", SCORES, { ...changed, value: 7 }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([400, 400, 400, 403, 413, 200, 200]);
  expect(await stored()).toEqual(before);
});

test("replacements cannot fill a trace past the key's allowance", async () => {
  await api.send([span()]);
  const scores = Array.from({ length: 10 }, (_, index) => ({ ...score, id: `s-${index}` }));
  await api.call("POST", SCORES, scores);
  const statuses = [];
  for (const each of scores) {
    statuses.push((await api.call("POST", SCORES, { ...each, comment: "x".repeat(1e6) })).status);
  }
  expect([statuses, await count("assessments")]).toEqual([[...Array(8).fill(200), 413, 413], 10]);
});

test("a policy redacts scores and their replacements", async () => {
  await api.ok("PUT", "/api/v1/experiments/0/policy", { metadata_only: true });
  await api.send([span()]);
  const scores = (value) =>
    Array.from({ length: 101 }, (_, id) => ({ ...score, id: `${id}`, value, comment: "s3cr3t" }));
  await api.call("POST", SCORES, scores(1));
  expect((await api.call("POST", SCORES, scores(2))).status).toBe(202);
  const after = await stored();
  expect(after.filter(({ feedback }) => feedback.value === 2)).toHaveLength(101);
  expect(JSON.stringify(after)).not.toContain("s3cr3t");
});

test.each([
  [{ ...score, traceId: undefined, sessionId: "s" }, /not of sessions/],
  [{ ...score, traceId: "order-17" }, /32 hex digits/],
  [{ ...score, value: 2, dataType: "BOOLEAN" }, /0 or 1/],
  [{ ...score, value: "NaN", dataType: "NUMERIC" }, /a number/],
  [{ ...score, value: undefined }, /a number or a string/],
  [null, /expected object/],
])("a bad score is refused with the cause, and the rest are stored", async (bad, cause) => {
  const message = expect.stringMatching(cause);
  expect(await api.call("POST", SCORES, [bad, score])).toEqual({
    status: 207,
    body: { accepted: 1, rejected: 1, errors: [{ message }] },
  });
  const batch = [bad, score].map((body, id) => ({ id: `${id}`, type: "score-create", body }));
  expect(await api.call("POST", INGESTION, { batch })).toEqual({
    status: 207,
    body: { successes: [{ id: "1", status: 201 }], errors: [{ id: "0", status: 400, message }] },
  });
  expect(await count("assessments")).toBe(1);
});

test("what is not taken is refused with advice, and with a status that is not retried", async () => {
  const batch = [{ id: "e", type: "trace-create", body: {} }];
  const saying = (text) => ({ message: expect.stringContaining(text) });
  expect([
    await api.call("POST", INGESTION, { batch }),
    await api.call("GET", "/api/public/v2/prompts/greeting"),
  ]).toMatchObject([
    { status: 207, body: { errors: [{ status: 400, ...saying("OpenTelemetry") }] } },
    { status: 404, body: saying("only traces and scores") },
  ]);
});
