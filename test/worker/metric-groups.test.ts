import { expect, test } from "vitest";
import { modelFamily } from "../../src/translate/model-family.ts";
import { TRACES } from "../support/client.ts";
import { metricQuery, pointsOf } from "../support/metrics.ts";
import { chat, request, span } from "../support/spans.ts";
import { fleetOf } from "./fleet.ts";
import { api, apiWithKey } from "./harness.ts";

const HOUR = 3_600_000;
const points = (...args) => pointsOf(api, ...args);
const costing = (total_cost, model) => ({
  ...chat(10, 1, model),
  "mlflow.llm.cost": { total_cost },
});
const by = (user, attributes) => ({ ...(user && { "user.id": user }), ...attributes });

/** $31 in all, and two calls without a price. */
async function sendSpend(server = api) {
  const ann = { "session.id": "s1", "mlflow.traceTag.plan": "pro" };
  await server.send([
    span({ trace: 1, attributes: by("ann", { ...costing(1, "gpt-4o-2024-08-06"), ...ann }) }),
    span({ trace: 2, attributes: by("bob", costing(2, "gpt-4o")) }),
    span({ trace: 3, attributes: by(undefined, costing(4, null)) }),
    span({ trace: 4, attributes: by("cy", chat(10, 1, "home-made")) }),
  ]);
  const long = [
    span({ trace: 5, end: 3 * HOUR, attributes: by("ann") }),
    span({ trace: 5, id: 2, parent: 1, start: 2 * HOUR, attributes: costing(8, "gpt-4o") }),
  ];
  await server.sendRequest(request(long, { "service.name": "batch" }));
  // Only the client knows what this trace cost.
  await server.send([span({ trace: 6, attributes: by("bob", chat(10, 1, "home-made")) })]);
  const trace_metadata = { "mlflow.trace.cost": '{"total_cost": 16}', region: "eu" };
  await server.start({ trace_metadata }, 6);
}

test.each([
  ["user", { "": 4, ann: 9, bob: 18 }],
  ["session", { "": 30, s1: 1 }],
  ["service", { batch: 8, test: 23 }],
  ["tag.plan", { "": 30, pro: 1 }],
  ["metadata.region", { "": 15, eu: 16 }],
  ["metadata.mlflow.trace.user", { "": 4, ann: 9, bob: 18 }],
  ["experiment_id", { 0: 31 }],
])("cost by %s adds up to the total", async (name, expected) => {
  await sendSpend();
  const costs = async (view) => {
    const found = await points(view, "total_cost", ["SUM"], { dimensions: [name] });
    return Object.fromEntries(found.map((point) => [point[name], point.SUM]));
  };
  expect(await costs("TRACES")).toEqual(expected);
  expect(await costs("CALLS")).toEqual(expected);
});

test("spans and assessments are grouped by their trace, and a tag as it was edited", async () => {
  await sendSpend();
  await api.tag("plan", "free", 1);
  await api.assess({ feedback: { value: 0.5 } }, 2);
  expect(await points("SPANS", "span_count", ["COUNT"], { dimensions: ["tag.plan"] })).toEqual([
    { "tag.plan": "", COUNT: 6 },
    { "tag.plan": "free", COUNT: 1 },
  ]);
  expect(
    await points("ASSESSMENTS", "assessment_value", ["AVG"], { dimensions: ["user"] }),
  ).toEqual([{ user: "bob", AVG: 0.5 }]);
});

test("cost by model has unpriced models, cost without a model, and late calls", async () => {
  await sendSpend();
  const options = { beside: ["unpriced_calls", "call_count"], time_interval_seconds: 3600 };
  const time_bucket = "2026-02-01T00:00:00+00:00";
  expect(
    await points("CALLS", "total_cost", ["SUM"], { ...options, dimensions: ["model_family"] }),
  ).toEqual([
    { time_bucket, model_family: "", SUM: 20, call_count: 1 },
    { time_bucket, model_family: "gpt-4o", SUM: 11, call_count: 3 },
    { time_bucket, model_family: "home-made", unpriced_calls: 2, call_count: 2 },
  ]);
  for (const view of ["TRACES", "SPANS", "CALLS"]) {
    expect(await points(view, "unpriced_calls", ["SUM"])).toEqual([{ SUM: 2 }]);
    expect(await points(view, "total_tokens", ["SUM"])).toEqual([{ SUM: 66 }]);
  }
  const filters = ["model = 'gpt-4o'", "user = 'ann'"];
  expect(await points("CALLS", "total_cost", ["SUM", 50], { filters })).toEqual([
    { SUM: 8, "P50.0": 8 },
  ]);
});

test("MLflow's dimensions leave out a span without a value, but never its spend", async () => {
  await sendSpend();
  const dimensions = ["span_model_name"];
  const names = async (...metric) =>
    (await points("SPANS", ...metric, { dimensions })).map((point) => point.span_model_name);
  expect(await names("span_count", ["COUNT"])).not.toContain("");
  expect(await names("total_cost", ["SUM"])).toEqual(["", "gpt-4o", "gpt-4o-2024-08-06"]);
});

test("the top groups come highest first, and the rest are one point", async () => {
  await sendSpend();
  const options = { dimensions: ["user"], beside: ["unpriced_calls", "trace_count"] };
  expect(await points("TRACES", "total_cost", ["SUM", 50], { ...options, top: 1 })).toEqual([
    { user: "bob", SUM: 18, "P50.0": 9, unpriced_calls: 1, trace_count: 2 },
    { others: true, SUM: 13, "P50.0": 4, unpriced_calls: 1, trace_count: 4 },
  ]);
  const all = await points("TRACES", "total_cost", ["SUM"], { ...options, top: 4 });
  expect(all.map(({ user }) => user)).toEqual(["bob", "ann", "", "cy"]);
});

test("the top groups are chosen over all buckets and all volumes", async () => {
  const fleet = await fleetOf(2);
  const call = (trace, user, cost, start) =>
    span({ trace, start, attributes: by(user, costing(cost)) });
  await fleet.api.send([call(1, "steady", 3, 0), call(2, "burst", 5, 0)]);
  await fleet.crowd();
  await fleet.api.send([call(3, "steady", 3, HOUR), call(4, "small", 4, HOUR)]);
  expect(await fleet.traces()).toEqual([
    [1, 2],
    [3, 4],
  ]);
  const options = { dimensions: ["user"], top: 1, time_interval_seconds: 3600 };
  expect(await pointsOf(fleet.api, "TRACES", "total_cost", ["SUM"], options)).toMatchObject([
    { user: "steady", SUM: 3 },
    { others: true, SUM: 5 },
    { user: "steady", SUM: 3 },
    { others: true, SUM: 4 },
  ]);
});

test("a tag's key is only text, and a long value is grouped by its start", async () => {
  await api.send([span({ trace: 1 }), span({ trace: 2 })]);
  for (const trace of [1, 2]) await api.tag("a.b c", `${"é".repeat(250)}${trace}`, trace);
  const dimensions = ["tag.a.b c", `tag.x"') --`];
  expect(await points("TRACES", "trace_count", ["COUNT"], { dimensions })).toEqual([
    { [dimensions[0]]: "é".repeat(250), [dimensions[1]]: "", COUNT: 2 },
  ]);
});

test("a key for one experiment cannot group another's traces", async () => {
  const other = await apiWithKey(["read"], await api.createExperiment("other"));
  const body = metricQuery("CALLS", "total_cost", ["SUM"], { dimensions: ["user"] });
  expect((await other.call("POST", `${TRACES}/metrics`, body)).status).toBe(403);
});

test.each([
  [{ dimensions: ["model"] }, /user, session, service/],
  [{ dimensions: ["tag."] }, /tag.<key>/],
  [{ dimensions: ["metadata.mlflow.trace.cost"] }, /must be one of/],
  [{ dimensions: [..."abcdefghi"].map((key) => `tag.${key}`) }, /at most 8/],
  [{ beside: ["session_count"] }, /distinct/],
  [{ beside: ["colour"] }, /Each of beside/],
  [{ top: 0 }, /top/],
])("%j is refused with the cause", async (options, message) => {
  const body = metricQuery("TRACES", "total_cost", ["SUM"], options);
  const reply = await api.call("POST", `${TRACES}/metrics`, body);
  expect([reply.status, reply.body.message]).toEqual([400, expect.stringMatching(message)]);
});

test.each([
  ["gpt-4o-mini-2024-07-18", "gpt-4o-mini"],
  ["claude-3-5-sonnet-20241022", "claude-3-5-sonnet"],
  ["claude-3-5-sonnet-latest", "claude-3-5-sonnet"],
  ["claude-sonnet-4@20250514", "claude-sonnet-4"],
  ["us.anthropic.claude-3-5-sonnet-20241022-v2:0", "us.anthropic.claude-3-5-sonnet"],
  ["gpt-3.5-turbo-0125", "gpt-3.5-turbo"],
  ["mistral-large-2407", "mistral-large"],
  ["command-r-08-2024", "command-r"],
  ["gemini-2.5-pro-preview-05-06", "gemini-2.5-pro-preview"],
  ["claude-sonnet-4-5", "claude-sonnet-4-5"],
  ["llama3-70b-8192", "llama3-70b-8192"],
  ["text-embedding-ada-002", "text-embedding-ada-002"],
  ["deepseek-v3", "deepseek-v3"],
])("%s is of the family %s", (model, family) => {
  expect(modelFamily(model)).toBe(family);
});

test("time buckets can be listed, so that a day may have 23 hours or start at half past", async () => {
  const times = [0.4, 0.5, 23.4, 23.5, 500];
  await api.send(
    times.map((hours, at) => span({ trace: at + 1, start: Math.round(hours * HOUR) })),
  );
  const startOf = (hours) => Date.UTC(2026, 1, 1) + hours * HOUR;
  const later = Array.from({ length: 398 }, (_, at) => 1000 + at);
  // A start may be a string, which is how protobuf's JSON writes a 64-bit integer.
  const time_bucket_starts_ms = [String(startOf(23.5)), ...[0.5, ...later].map(startOf)];
  expect(await points("TRACES", "latency", ["COUNT", 50], { time_bucket_starts_ms })).toEqual([
    { time_bucket: "2026-02-01T00:30:00+00:00", COUNT: 2, "P50.0": 10 },
    { time_bucket: "2026-02-01T23:30:00+00:00", COUNT: 2, "P50.0": 10 },
  ]);
});
