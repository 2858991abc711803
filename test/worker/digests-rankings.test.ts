// The top users and tags come from rosters and a few cells, and are what a scan gives.
import { expect, test } from "vitest";
import { seededRandom } from "../../bench/prose.ts";
import { hashOf } from "../../src/store/volume/digests/roster.ts";
import { chat, span } from "../support/spans.ts";
import { ask, expectAsScanned, FIRST_MS, HOUR, scan } from "./digest-questions.ts";
import { fleetOf } from "./fleet.ts";
import { api, apiWith } from "./harness.ts";

const byTraces = (top, name = "user") => [
  "TRACES",
  "trace_count",
  ["COUNT"],
  { dimensions: [name], top, beside: ["total_cost", "unpriced_calls"] },
];
const byCost = (top, name = "user") => [
  "TRACES",
  "total_cost",
  ["SUM"],
  { dimensions: [name], top, beside: ["unpriced_calls", "trace_count"] },
];

let lastTrace = 0;

/** A session is some traces of one user in one hour. Their spans give a digest room for its users. */
function session(hour, user, traces, call = chat(100, 10)) {
  return Array.from({ length: traces }, () => {
    const [trace, start] = [++lastTrace, hour * HOUR + lastTrace];
    const attributes = { ...call, "user.id": user, "mlflow.traceTag.team": `of ${user}` };
    return span({ trace, start, attributes });
  });
}

/** Forty users with three traces each. */
const crowd = (hour, call) =>
  Array.from({ length: 40 }, (_, at) => session(hour, `user ${hour} ${at}`, 3, call)).flat();

/** Gives the answer, the calls that it took, and the text that D1 gave. */
async function watched(question, serverWith = apiWith) {
  const seen = { calls: [], text: "" };
  async function watch(_queries, run, operation) {
    const results = await run();
    seen.calls.push(operation);
    seen.text += JSON.stringify(results.map((each) => each.results));
    return results;
  }
  return { answer: await ask(serverWith({ watch }), question), ...seen };
}

test.each(["user", "tag.team"])("a ranking by %s reads no cell of a minor group", async (name) => {
  for (const hour of [0, 1]) await api.send([...crowd(hour), ...session(hour, "keen", 4)]);
  await api.runPass();
  for (const question of [byTraces(1, name), byCost(1, name)]) {
    const { answer, calls, text } = await watched(question);
    expect(answer).toEqual(await scan(api, question));
    expect(calls).toEqual(["metrics", "metrics.digests"]);
    expect(text).toContain("keen");
    expect(text).not.toContain("user 0");
  }
});

test("a user who leads only with the hours that have no roster is found", async () => {
  await api.send([...crowd(0), ...session(0, "early", 9), ...session(0, "steady", 1)]);
  await api.send([...session(1, "steady", 70), ...session(2, "late", 8)]);
  await api.send(session(0, "late", 2));
  await api.runPass();
  const answer = await ask(api, byTraces(2));
  expect(answer.map(({ user, COUNT }) => [user, COUNT])).toEqual([
    ["steady", 71],
    ["late", 10],
    [undefined, 129],
  ]);
});

test("two users with one hash do not hide the user who has the most", async () => {
  const twins = ["5566af11", "f9009793"];
  expect(hashOf(twins[0])).toBe(hashOf(twins[1]));
  const sessions = [...twins.map((user) => session(0, user, 6)), session(0, "keen", 8)];
  await api.send([...crowd(0), ...sessions.flat()]);
  await api.runPass();
  const { answer, calls } = await watched(byTraces(1));
  expect(answer[0]).toMatchObject({ user: "keen", COUNT: 8 });
  expect(calls).toEqual(["metrics", "metrics.digests", "metrics"]);
});

test.each([
  ["all tie", chat(100, 10)],
  ["have no price", chat(100, 10, "unlisted")],
  ["made no call", {}],
])("users who %s are ranked in two calls", async (_name, call) => {
  await api.send(crowd(0, call));
  await api.runPass();
  for (const question of [byTraces(3), byCost(3)]) {
    const { answer, calls } = await watched(question);
    expect(answer).toEqual(await scan(api, question));
    expect(calls).toEqual(["metrics", "metrics.digests"]);
  }
});

test("the others have no cost if only the top user has one", async () => {
  await api.send([...crowd(0, {}), ...session(0, "keen", 5)]);
  await api.runPass();
  const [, others] = await ask(api, byTraces(1));
  expect(others).toMatchObject({ COUNT: 120 });
  expect(others).not.toHaveProperty("total_cost");
  await expectAsScanned(api, byCost(1));
});

test("a ranking starts again if a digest goes between its two calls", async () => {
  await api.send([...crowd(0), ...session(0, "keen", 5)]);
  await api.runPass();
  let late = session(0, "keener", 6);
  async function watch(_queries, run, operation) {
    if (operation === "metrics.digests" && late) {
      await api.send(late);
      late = undefined;
      await api.runPass();
    }
    return run();
  }
  const [first] = await ask(apiWith({ watch }), byTraces(1));
  expect(first).toMatchObject({ user: "keener", COUNT: 6 });
});

test.each([1, 2, 3])("rankings over two volumes agree with a scan, with seed %i", async (seed) => {
  const random = seededRandom(seed);
  const below = (limit) => Math.floor(random() * limit);
  const fleet = await fleetOf(2);
  const server = fleet.apiWith({});
  const anySession = (hour) => {
    const user = below(20) === 0 ? "" : `ü"${Math.floor(400 * random() ** seed)}`;
    const model = ["gpt-4o", "gpt-4o-mini", "unlisted"][below(3)];
    return session(hour, user, 2 + below(4), below(8) === 0 ? {} : chat(below(9000), 9, model));
  };
  // The last hours have too few users for a roster, or too few traces for a digest.
  const fill = async () => {
    for (const [hour, sessions] of [50, 50, 40, 14, 3].entries()) {
      await server.send(Array.from({ length: sessions }, () => anySession(hour)).flat());
    }
  };
  await fill();
  await fleet.crowd();
  await fill();
  await server.runPass();

  const frames = [{}, { start_time_ms: FIRST_MS + lastTrace }, { time_interval_seconds: 7200 }];
  for (const top of [1, 2, 8, 1000]) {
    for (const question of [byTraces(top), byCost(top), byCost(top, "tag.team")]) {
      for (const frame of frames) await expectAsScanned(server, question, frame);
    }
  }
  // If every cell had been read, the answers would agree whatever the rosters said.
  const [few, all] = [byTraces(2), byTraces(1000)].map((each) =>
    watched(each, (env) => fleet.apiWith(env)),
  );
  expect((await few).text.length).toBeLessThan((await all).text.length / 2);
});
