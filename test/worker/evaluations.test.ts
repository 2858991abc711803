import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { JSON_TYPE, TRACES } from "../support/client.ts";
import { keyValues, span, spanId, traceId } from "../support/spans.ts";
import { api, count, runCron } from "./harness.ts";

const EVENT = "gen_ai.evaluation.result";
const DAY = 24 * 3600_000;

const result = (fields) =>
  keyValues({
    "gen_ai.evaluation.name": "relevance",
    ...Object.fromEntries(
      Object.entries(fields).map(([key, value]) => [key.replace("~", "gen_ai.evaluation."), value]),
    ),
  });

function record(fields = { "~score.value": 0.5 }, rest = {}) {
  const ids = { traceId: traceId(1), spanId: spanId(1) };
  return {
    ...ids,
    eventName: EVENT,
    timeUnixNano: "1769904000123000000",
    attributes: result(fields),
    ...rest,
  };
}

async function postLogs(...logRecords) {
  const body = { resourceLogs: [{ scopeLogs: [{ scope: { name: "judge" }, logRecords }] }] };
  const response = await api.fetch("/v1/logs", {
    method: "POST",
    headers: JSON_TYPE,
    body: JSON.stringify(body),
  });
  return { status: response.status, ...(await response.json()) };
}

const assessments = async () => (await api.info()).assessments ?? [];

test("an evaluation becomes feedback on its span, once however often it is sent", async () => {
  await api.send([span()]);
  const sent = record({
    "~score.value": 0.5,
    "~score.label": "partly",
    "~explanation": '{"why": 1}',
    run: 7,
  });
  expect([await postLogs(sent, sent), await postLogs(sent)]).toEqual([
    { status: 200 },
    { status: 200 },
  ]);
  expect(await assessments()).toEqual([
    {
      assessment_id: expect.stringMatching(/^a-[0-9a-f]{32}$/),
      assessment_name: "relevance",
      trace_id: `tr-${traceId(1)}`,
      span_id: spanId(1),
      source: { source_type: "CODE", source_id: "judge" },
      create_time: "2026-02-01T00:00:00.123Z",
      last_update_time: "2026-02-01T00:00:00.123Z",
      feedback: { value: 0.5 },
      rationale: '{"why": 1}',
      metadata: { "gen_ai.evaluation.score.label": "partly", run: "7" },
      valid: true,
    },
  ]);
  await postLogs({ ...sent, timeUnixNano: "1769904000123000001" });
  expect(await assessments()).toHaveLength(2);
});

test.each([
  [{ "~score.value": 0 }, { value: 0 }],
  [{ "~score.value": "4" }, { value: 4 }],
  [{ "~score.value": false }, { value: false }],
  [{ "~score.label": "pass" }, { value: "pass" }],
  [{ "error.type": "timeout" }, { value: null, error: { error_code: "timeout" } }],
])("the result %j is the feedback %j", async (fields, feedback) => {
  await api.send([span()]);
  await postLogs(record(fields));
  expect((await assessments()).map((each) => each.feedback)).toEqual([feedback]);
});

test("a span event of that name counts too, and once beside the same log record", async () => {
  const { attributes, timeUnixNano } = record();
  const judged = span({ events: [{ name: "chunk" }, { name: EVENT, timeUnixNano, attributes }] });
  await api.send([judged]);
  await api.send([judged]);
  expect(await assessments()).toMatchObject([{ span_id: spanId(1), feedback: { value: 0.5 } }]);
  await postLogs(record({ "~score.value": 0.5, "event.name": EVENT }, { eventName: undefined }));
  expect(await assessments()).toHaveLength(1);
  expect((await api.trace()).spans[0].events).toHaveLength(2);
});

test("an evaluation outside any trace finds its span by the response's ID", async () => {
  const call = (id) => ({ "gen_ai.operation.name": "chat", "gen_ai.response.id": `r${id}` });
  await api.send([
    span(),
    span({ id: 2, parent: 1, attributes: call(2) }),
    span({ id: 3, parent: 1, attributes: call(3) }),
  ]);
  const about = (id) =>
    record({ "gen_ai.response.id": id }, { traceId: undefined, spanId: undefined });
  expect(await postLogs(about("r2"), about("unknown"))).toEqual({
    status: 200,
    partialSuccess: {
      rejectedLogRecords: "1",
      errorMessage: expect.stringContaining("gen_ai.response.id"),
    },
  });
  expect(await assessments()).toMatchObject([{ span_id: spanId(2) }]);
});

test("other records are not kept, and the reply says so without asking for a retry", async () => {
  await api.send([span()]);
  const reply = await postLogs(
    { body: { stringValue: "hello" }, severityNumber: 9 },
    record(),
    record({}, { attributes: [] }),
  );
  expect(reply).toMatchObject({ status: 200, partialSuccess: { rejectedLogRecords: "2" } });
  expect(reply.partialSuccess.errorMessage).toMatch(
    /1 records were not kept.*1 evaluations were not kept/,
  );
  expect(await assessments()).toHaveLength(1);
});

test("feedback that comes before its trace is shown once the trace comes, and expires if it never does", async () => {
  await postLogs(record(), record(undefined, { traceId: traceId(2) }));
  await api.assess({ feedback: { value: "early" } });
  expect((await api.search()).traces).toEqual([]);
  vi.setSystemTime(Date.now() + 6 * DAY);
  await runCron();
  await api.send([span()]);
  vi.setSystemTime(Date.now() + 2 * DAY);
  await runCron();
  expect((await assessments()).map((each) => each.feedback.value)).toEqual([0.5, "early"]);
  expect(await count("assessments")).toBe(2);
});

test("early feedback is capped, and feedback on stored traces goes on", async () => {
  await env.DB.exec(
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) " +
      "INSERT INTO assessments (trace_id, id, chain, name, kind, source_type, created_ms, updated_ms, value, metadata, early_ms) " +
      "SELECT x'00', i, i, 'n', 'feedback', 'CODE', 0, 0, '1', '{}', 1 FROM n",
  );
  const assessment = { assessment_name: "n", feedback: { value: 1 } };
  expect(
    (await api.call("POST", `${TRACES}/${traceId(1)}/assessments`, { assessment })).status,
  ).toBe(503);
  expect((await postLogs(record())).status).toBe(503);
  await api.send([span()]);
  expect((await postLogs(record())).status).toBe(200);
});

test("a huge explanation is cut, and costs no batch", async () => {
  await api.send([span()]);
  const long = "\u0001".repeat(900_000);
  expect(
    await postLogs(record({ "~explanation": long, "~score.label": long, other: long })),
  ).toEqual({ status: 200 });
  expect((await assessments())[0].rationale).toHaveLength(100_000);
});
