// Damaged input gets a clear 4xx or is stored and readable. otlp-fidelity.test.ts has OTLP's own.
import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import {
  EXPERIMENTS,
  JSON_TYPE,
  mlflowId,
  RUNS,
  startRequest,
  TRACES,
  traceFile,
} from "../support/client.ts";
import { chat, keyValues, request, span, spanId, traceId } from "../support/spans.ts";
import { api, emptyStorage } from "./harness.ts";

const locations = [{ mlflow_experiment: { experiment_id: "0" } }];
const ODD_VALUES = [
  "null",
  "true",
  "0",
  "-1",
  "1.0",
  "1e400",
  "1e18",
  "9007199254740993",
  "-9223372036854775809",
  '""',
  '"\\u0000"',
  '"\\ud800"',
  '"$.\\"["',
  '"__proto__"',
  "[]",
  "[null]",
  "{}",
  '{"__proto__": 1}',
  `"${"9".repeat(400)}"`,
  `${"[".repeat(150)}${"]".repeat(150)}`,
];

async function expectClear(method, path, body) {
  const response = await api.fetch(path, { method, headers: JSON_TYPE, body });
  const { message } = await response.json();
  const isClear = response.status === 200 || (response.status < 500 && message.length > 10);
  expect(isClear, `${response.status} ${message} for ${body}`).toBe(true);
  return response.status;
}

/** The JSON with one of its values or keys replaced, or with a few characters cut out. */
function damaged(value) {
  const text = JSON.stringify(value);
  const tokens = [...text.matchAll(/"(?:[^"\\]|\\.)*"|[\w.-]+/g)];
  const replaced = fc
    .tuple(fc.constantFrom(...tokens), fc.constantFrom(...ODD_VALUES))
    .map(
      ([{ 0: token, index }, odd]) => text.slice(0, index) + odd + text.slice(index + token.length),
    );
  const cut = fc
    .tuple(fc.nat(text.length), fc.nat(4))
    .map(([at, length]) => text.slice(0, at) + text.slice(at + length));
  return fc.oneof({ weight: 6, arbitrary: replaced }, cut);
}

beforeEach(() => api.send([span({ attributes: { ...chat(1, 1), "session.id": "s" } })]));

test("a filter of any words is answered or refused at its fault", async () => {
  const field = fc.constantFrom(
    "name",
    "timestamp",
    "cost",
    "text",
    "prompt",
    "run_id",
    "request_id",
    'tag.`a"b`',
    "metadata.mlflow.trace.cost",
    "span.event",
    "span.log_level",
    "span.attributes.a",
    "feedback.a",
    "assessment.value",
    "issue.id",
    "span.",
    ".",
    "trace.trace.name",
  );
  const value = fc.oneof(
    fc.constantFrom(
      "1",
      "-1e308",
      "1e999",
      "true",
      "''",
      "'%'",
      "'\0'",
      "'(?<=a)[\\'",
      "'(a{999}){999}'",
      "'{\"a\": ['",
      "('a', 1)",
      "()",
    ),
    fc.string({ unit: "binary" }).map((text) => `'${text}'`),
  );
  const operator = fc.constantFrom(
    "=",
    "!=",
    "<",
    "LIKE",
    "ILIKE",
    "RLIKE",
    "NOT RLIKE",
    "IN",
    "NOT IN",
    "IS NULL AND name =",
  );
  const comparison = fc.tuple(field, operator, value).map((words) => words.join(" "));
  const glue = fc.constantFrom(" AND ", " OR ", " AND NOT ", " OR (", ") AND ", "", "`", "'");
  const filters = fc
    .tuple(comparison, fc.array(fc.tuple(glue, comparison), { maxLength: 1 }))
    .map((parts) => parts.flat(2).join(""));
  const statuses = [];
  for (const filter of fc.sample(filters, { seed: 3, numRuns: 1200 })) {
    statuses.push(
      await expectClear("POST", `${TRACES}/search`, JSON.stringify({ locations, filter })),
    );
  }
  expect(statuses.filter((status) => status === 200).length).toBeGreaterThan(150);
});

const attributes = { "mlflow.traceRequestId": `"${mlflowId(1)}"`, "mlflow.spanInputs": '{"a": 1}' };
const logRecords = [
  {
    eventName: "gen_ai.evaluation.result",
    timeUnixNano: "1",
    traceId: traceId(1),
    attributes: keyValues({ "gen_ai.evaluation.name": "n", "gen_ai.evaluation.score.value": 1 }),
  },
];
const assessment = {
  assessment_name: "n",
  create_time: "2026-02-01T00:00:00Z",
  metadata: { a: "b" },
  expectation: { serialized_value: { serialization_format: "JSON_FORMAT", value: "[1]" } },
};
const token = (position) => Buffer.from(JSON.stringify(position)).toString("base64url");

test.each([
  [
    "PUT",
    traceFile("traces.json"),
    () => ({
      spans: [
        {
          span_id: spanId(2),
          parent_span_id: "",
          name: "n",
          start_time_unix_nano: 5,
          status: { code: "OK" },
          attributes,
          events: [{ name: "e", attributes: { a: 1 } }],
          links: [{ trace_id: mlflowId(2), span_id: spanId(3) }],
        },
      ],
    }),
  ],
  ["POST", "/v1/logs", () => ({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] })],
  [
    "POST",
    "/api/v1/feedback",
    () => [{ trace_id: traceId(1), name: "n", value: { a: 1 }, metadata: { a: "b" } }],
  ],
  ["POST", `${TRACES}/${mlflowId(1)}/assessments`, () => ({ assessment })],
  [
    "POST",
    TRACES,
    () =>
      startRequest({
        request_time: "9999-12-31T00:00:00Z",
        execution_duration: "999999999999s",
        tags: { a: "b" },
        trace_metadata: {
          "mlflow.trace.cost": '{"total_cost": 1e12}',
          "mlflow.trace.sizeStats": "{}",
        },
        assessments: [assessment],
      }),
  ],
  [
    "POST",
    `${TRACES}/search`,
    () => ({ locations, max_results: 5, order_by: ["cost"], page_token: token([1, "a", null]) }),
  ],
  [
    "POST",
    `${TRACES}/metrics`,
    () => ({
      experiment_ids: ["0"],
      view_type: "SPANS",
      metric_name: "latency",
      aggregations: [{ aggregation_type: "PERCENTILE", percentile_value: 50 }],
      time_interval_seconds: 60,
      start_time_ms: 0,
      end_time_ms: 2e12,
    }),
  ],
  [
    "POST",
    `${RUNS}/log-batch`,
    (run_id) => ({
      run_id,
      metrics: [{ key: "k", value: 1, timestamp: 1, step: 1 }],
      params: [{ key: "k", value: "v" }],
      tags: { a: "b" },
    }),
  ],
  [
    "POST",
    `${EXPERIMENTS}/create`,
    () => ({ name: "n", tags: [{ key: "mlflow.trace.archiveNow", value: "{}" }] }),
  ],
  [
    "PUT",
    "/api/v1/experiments/0/policy",
    () => ({
      metadata_only: false,
      redact: { keys: ["a*"], patterns: ["q+"] },
      sources: { approved: ["a"], others: "drop" },
    }),
  ],
])("a damaged %s %s spoils nothing", async (method, path, bodyFor) => {
  const run = await api.createRun();
  await api.ok(method, path, bodyFor(run));
  for (const body of fc.sample(damaged(bodyFor(run)), { seed: 5, numRuns: 150 })) {
    if ((await expectClear(method, path, body)) !== 200) continue;
    expect(
      await api.find("feedback.n = '1' OR expectation.n LIKE '%' OR cost > 0 OR name IS NULL"),
    ).toContain(1);
  }
  await api.send([span({ id: 5, parent: 1 })]);
  await api.archiveNow();
  for (const read of [
    `${TRACES}/get?trace_id=${mlflowId(1)}`,
    traceFile("traces.json"),
    `${RUNS}/get?run_id=${run}`,
    "/api/v1/sessions",
  ]) {
    await api.ok("GET", read);
  }
});

test.each([
  ["/v1/traces", request([span({ trace: 2, name: "Ωμέγα 日本語 עברית 😀" })])],
  ["/api/v1/feedback", { trace_id: traceId(2), name: "Ωμέγα", value: "日本語 עברית 😀" }],
])("%s takes a body as editors save it", async (path, value) => {
  const clean = JSON.stringify(value, null, "\t");
  const ascii = clean.replace(
    /[^\0-~]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  const results = [];
  for (const body of [
    clean,
    `\ufeff${clean.replaceAll("\n", "\r\n")}\r\n`,
    clean.replaceAll("\n", "\r"),
    ascii,
  ]) {
    await emptyStorage();
    await api.send([span({ trace: 2, id: 2, parent: 1 })]);
    expect((await api.fetch(path, { method: "POST", headers: JSON_TYPE, body })).status).toBe(200);
    const { trace_info, spans } = await api.trace(2);
    results.push(
      JSON.stringify([
        spans,
        trace_info.assessments?.map((each) => [each.assessment_name, each.feedback]),
      ]),
    );
  }
  expect(results).toEqual(Array(4).fill(expect.stringContaining("日本語 עברית 😀")));
  expect(new Set(results).size).toBe(1);
  const utf16 = await api.fetch(path, {
    method: "POST",
    headers: JSON_TYPE,
    body: Buffer.from(`\ufeff${clean}`, "utf16le"),
  });
  expect([utf16.status, (await utf16.json()).message]).toEqual([
    400,
    expect.stringContaining("UTF-8"),
  ]);
});
