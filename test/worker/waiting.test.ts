// What comes before its trace, and the limits that keep one key from harming the others.
import { expect, test } from "vitest";
import { mlflowId, TRACES } from "../support/client.ts";
import { span, traceId } from "../support/spans.ts";
import { api, apiWithKey, count, rows } from "./harness.ts";

const thumb = (trace, more) => ({ trace_id: traceId(trace), name: "thumb", value: true, ...more });
const judge = (server, body) => server.call("POST", "/api/v1/feedback", body);
const tag = (server, trace) =>
  server.call("PATCH", `${TRACES}/${mlflowId(trace)}/tags`, { key: "k", value: "v" });
const linkPrompts = (server, trace, from, length) =>
  server.call("POST", `${TRACES}/link-prompts`, {
    trace_id: traceId(trace),
    prompt_versions: Array.from({ length }, (_, index) => ({
      name: "p",
      version: String(from + index),
    })),
  });

test("a published key that fills its room for early feedback shuts out no other key", async () => {
  const experiment = await api.createExperiment("app");
  const page = await apiWithKey(["feedback"], experiment);
  let trace = 100;
  while ((await judge(page, Array(160).fill(thumb(++trace)))).status === 200);
  expect(await count("assessments")).toBe(9920);
  for (const other of [
    await apiWithKey(["feedback"], experiment),
    await apiWithKey(["feedback"]),
  ]) {
    expect((await judge(other, Array(160).fill(thumb(1)))).status).toBe(200);
    await rows(`DELETE FROM assessments WHERE trace_id = x'${traceId(1)}'`);
  }
});

test("an ingest key that fills its room for early tags shuts out no other key", async () => {
  const [flood, other] = [await apiWithKey(["ingest"], "0"), await apiWithKey(["ingest"], "0")];
  for (let trace = 101; trace <= 140; trace++) await linkPrompts(flood, trace, 0, 500);
  await api.send([span({ trace: 2 })]);
  const replies = [
    await tag(flood, 1),
    await tag(flood, 2),
    await tag(other, 1),
    await tag(api, 3),
  ];
  expect(replies.map(({ status }) => status)).toEqual([503, 200, 200, 200]);
});

test("no request takes a trace past its 1,000 tags and links, and a repeat is no addition", async () => {
  await api.send([span()]);
  const statuses = [];
  for (const [from, length] of [
    [0, 500],
    [500, 497],
    [997, 500],
    [900, 100],
    [0, 500],
  ]) {
    statuses.push((await linkPrompts(api, 1, from, length)).status);
  }
  expect([statuses, await count("labels")]).toEqual([[200, 200, 400, 200, 200], 1000]);
  await api.send([span({ id: 2, parent: 1 })], { "x-mlflow-run-id": "run" });
  expect([(await api.trace()).spans.length, await count("labels")]).toEqual([2, 1000]);
});

test("no list takes a trace past its bytes of assessments, and one bad item refuses the list", async () => {
  await api.send([span()]);
  const page = await apiWithKey(["feedback"]);
  const many = Array(170).fill(thumb(1));
  expect([(await judge(page, many)).status, (await judge(page, many)).status]).toEqual([200, 413]);
  await judge(api, thumb(1, { id: "taken" }));
  for (const clash of [
    thumb(1, { id: "taken", value: false }),
    thumb(2, { id: "new", value: false }),
  ]) {
    expect((await judge(api, [thumb(2, { id: "new" }), clash])).status).toBe(400);
  }
  expect(await count("assessments")).toBe(171);
});

test("to a key for one experiment, another's trace is like one that has not come", async () => {
  const experiment = await api.createExperiment("other");
  await api.send([span()], { "x-mlflow-experiment-id": experiment });
  await api.assess({ assessment_id: "a", feedback: { value: "theirs" } });
  await api.tag("k", "theirs");
  await api.setPolicy({ redact: { patterns: ["mine"] } }, experiment);
  const before = await api.trace();

  const server = await apiWithKey(["admin"], "0");
  const run_id = await server.createRun();
  async function answersFor(trace) {
    const path = `${TRACES}/${mlflowId(trace)}`;
    const assess = (more) => [
      "POST",
      `${path}/assessments`,
      {
        assessment: {
          assessment_name: "n",
          assessment_id: "a",
          feedback: { value: "mine" },
          ...more,
        },
      },
    ];
    const answers = [];
    for (const request of [
      ["GET", path],
      ["GET", `${path}/assessments/a`],
      assess(),
      assess({ feedback: { value: "another" } }),
      assess({ assessment_id: "b", overrides: "a" }),
      ["GET", `${path}/assessments/a`],
      [
        "PATCH",
        `${path}/assessments/b`,
        { assessment: { rationale: "r" }, update_mask: "rationale" },
      ],
      ["DELETE", `${path}/assessments/a`],
      ["POST", "/api/v1/feedback", thumb(trace, { id: "c" })],
      ["DELETE", `${path}/tags`, { key: "k" }],
      ["PATCH", `${path}/tags`, { key: "k", value: "mine" }],
      ["DELETE", `${path}/tags`, { key: "k" }],
      ["POST", `${TRACES}/link-to-run`, { run_id, trace_ids: [mlflowId(trace)] }],
    ]) {
      const answer = JSON.stringify(await server.call(...request));
      answers.push(answer.replaceAll(traceId(trace), "ID").replace(/_time":"[^"]+/g, ""));
    }
    return answers;
  }
  const foreign = await answersFor(1);
  expect(foreign).toEqual(await answersFor(2));
  expect([foreign[2], await api.trace()]).toEqual([
    expect.stringContaining('"status":200'),
    before,
  ]);
});

test("deleting a trace that has not come drops what waits for it, as far as the key reaches", async () => {
  const other = await api.createExperiment("other");
  await judge(api, thumb(1, { id: "any" }));
  await judge(await apiWithKey(["feedback"], "0"), thumb(1, { id: "own" }));
  await judge(await apiWithKey(["feedback"], other), thumb(1, { id: "other" }));
  await tag(api, 1);
  const left = async () =>
    (await rows("SELECT id FROM assessments ORDER BY 1")).map(({ id }) => id);

  await (await apiWithKey(["admin"], "0")).deleteTraces([1]);
  expect([await left(), await count("labels")]).toEqual([["any", "other"], 1]);
  await api.deleteTraces([1]);
  expect([await left(), await count("labels")]).toEqual([["other"], 0]);
});
