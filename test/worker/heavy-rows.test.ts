import { expect, test } from "vitest";
import { EXPERIMENTS, mlflowId, RUNS, TRACES } from "../support/client.ts";
import { span } from "../support/spans.ts";
import { api, apiWith, metered, rows } from "./harness.ts";

const MiB = 2 ** 20;
const NUMBERS = Array.from({ length: 12 }, (_, index) => index + 1);
const LONG = "x".repeat(900_000);

/** An API whose calls fail if D1 gives much more than a page's 4 MiB at once. */
const bounded = apiWith({
  async watch(_queries, run) {
    const results = await run();
    expect(JSON.stringify(results).length).toBeLessThan(5 * MiB);
    return results;
  },
});

async function storeHeavyTraces() {
  await api.send(NUMBERS.map((trace) => span({ trace, start: trace, attributes: { a: "text" } })));
  for (const trace of NUMBERS) await api.assess({ feedback: { value: 1 }, rationale: LONG }, trace);
}

test.each([
  ["", [], NUMBERS.toReversed()],
  ["trace.text ILIKE '%text%'", [], NUMBERS.toReversed()],
  ["", ["name ASC", "timestamp_ms ASC"], NUMBERS],
])("heavy traces come in short pages, by '%s' and %j", async (filter, order_by, expected) => {
  await storeHeavyTraces();
  const { traces } = await bounded.search({ filter, order_by });
  expect(traces.map(({ assessments }) => assessments[0].rationale === LONG)).toEqual(
    Array(4).fill(true),
  );
  expect(await bounded.find(filter, { order_by })).toEqual(expected);
});

test("a batch of heavy traces is loaded a few at a time, and comes whole", async () => {
  await storeHeavyTraces();
  const trace_ids = [...NUMBERS, 99].map(mlflowId);
  const query = trace_ids.map((id) => `trace_ids=${id}`).join("&");
  const { trace_infos } = await bounded.ok("POST", `${TRACES}/batchGetInfos`, { trace_ids });
  const { traces } = await bounded.ok("GET", `${TRACES}/batchGet?${query}`);
  for (const infos of [trace_infos, traces.map(({ trace_info }) => trace_info)]) {
    expect(infos.map((info) => [info.trace_id, info.assessments[0].rationale.length])).toEqual(
      NUMBERS.map((trace) => [mlflowId(trace), LONG.length]),
    );
  }
});

test("heavy runs and experiments come in short pages", async () => {
  const tags = Array.from({ length: 110 }, (_, key) => ({
    key: `k${key}`,
    value: "x".repeat(8000),
  }));
  for (const number of NUMBERS) {
    await api.createRun({ tags });
    await api.createExperiment(`heavy ${number}`, tags);
  }
  async function distinctOnAllPages(path, request, list) {
    const seen = [];
    for (let page_token = ""; page_token !== undefined; ) {
      const page = await bounded.ok("POST", `${path}/search`, { ...request, page_token });
      seen.push(...page[list].map((each) => each.name ?? each.info.run_id));
      page_token = page.next_page_token;
    }
    return [seen.length, new Set(seen).size];
  }
  expect(await distinctOnAllPages(RUNS, { experiment_ids: ["0"] }, "runs")).toEqual([12, 12]);
  expect(await distinctOnAllPages(EXPERIMENTS, {}, "experiments")).toEqual([13, 13]);
});

test("ordinary runs and experiments come in one call, and just as they do alone", async () => {
  const tags = ["z", "é", "a"].map((key) => ({ key, value: `{"${key}": 1.0} \\ \n` }));
  const experiment_id = await api.createExperiment("ordinary", tags);
  const run_id = await api.createRun({ tags });
  const { experiment } = await api.ok("GET", `${EXPERIMENTS}/get?experiment_id=${experiment_id}`);
  const { run } = await api.ok("GET", `${RUNS}/get?run_id=${run_id}`);
  const { calls } = await metered(async (counted) => {
    const { experiments } = await counted.ok("POST", `${EXPERIMENTS}/search`, {});
    expect(experiments).toEqual([experiment, expect.objectContaining({ experiment_id: "0" })]);
    const { runs } = await counted.ok("POST", `${RUNS}/search`, { experiment_ids: ["0"] });
    expect(runs).toEqual([run]);
  });
  expect(calls).toBe(2);
});

test("a request too large for one call is cut between its traces, and within one only if it must", async () => {
  const heavy = (trace, count) =>
    NUMBERS.slice(0, count).map((id) => span({ trace, id, attributes: { text: LONG } }));
  await api.send([...heavy(1, 3), ...heavy(2, 3), ...heavy(3, 6), ...heavy(4, 1)]);
  expect(await rows("SELECT span_count, revision FROM traces ORDER BY trace_id")).toEqual([
    { span_count: 3, revision: 1 },
    { span_count: 3, revision: 1 },
    { span_count: 6, revision: 2 },
    { span_count: 1, revision: 1 },
  ]);
});
