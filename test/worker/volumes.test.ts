import { env } from "cloudflare:workers";
import { describe, expect, test, vi } from "vitest";
import { DAY_MS } from "../../src/model/time.ts";
import { MAX_DATABASES } from "../../src/model/volumes.ts";
import { surveyTraces } from "../../src/store/control/volumes/directory.ts";
import { openStorage } from "../../src/store/storage.ts";
import { mlflowId, PROTOBUF, TRACES, traceFile } from "../support/client.ts";
import { encodeRequest } from "../support/proto.ts";
import {
  chat,
  costOf,
  locationOf,
  noise,
  request,
  START_NS,
  span,
  traceId,
} from "../support/spans.ts";
import { filled, fleetOf, root } from "./fleet.ts";
import { bucketText, objectKeys, wait } from "./harness.ts";

const START_MS = Number(START_NS / 1_000_000n);
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);
const post = (api, spans) => api.post(encodeRequest(request(spans)), PROTOBUF);
const feedback = (trace, more = {}) => ({ trace_id: traceId(trace), name: "n", value: 1, ...more });
const volumesIn = (calls) => [
  ...new Set(calls.filter(([name]) => !name.startsWith("volumes.")).map(([, index]) => index)),
];

describe("rolling over", () => {
  test("bursts fill one small database after another with no pass, and only the last refuses", async () => {
    const fleet = await fleetOf(4);
    fleet.shares.fill(null);
    const api = fleet.apiWith({ SPANLOFT_DATABASE_LIMIT: "1MB" });
    const stored = [];
    for (let trace = 1; ; trace++) {
      const { status } = await post(api, [root(trace, { text: noise(150_000 + trace) })]);
      if (status === 503) break;
      stored.unshift(trace);
    }
    const { volumes, warnings } = await api.status();
    expect(volumes.map(({ bytes }) => bytes > 980_000)).toEqual([true, true, true, true]);
    expect(warnings).toEqual([
      "Every database is full, and refuses new data.",
      expect.stringContaining('"spanloft deploy --databases 8"'),
    ]);
    expect(await api.find("")).toEqual(stored);

    // The pass archives what crowds them, and new traces are taken again.
    await api.runPass();
    await api.send([root(99)]);
    expect(await api.find("")).toEqual([99, ...stored]);
  });

  test("a database that was full before it had spares goes on at the first write", async () => {
    const fleet = await filled([[1]], 2);
    await fleet.crowd(0.985);
    await fleet.api.send([root(2), span({ trace: 1, id: 2, parent: 1 })]);
    await fleet.api.createRun();
    expect(await fleet.traces()).toEqual([[1], [2]]);
    expect((await fleet.api.trace(1)).spans).toHaveLength(2);
  });

  test("a volume that has been emptied is opened again", async () => {
    const fleet = await filled([[1, 2], [3]]);
    await fleet.api.runPass();
    await fleet.api.deleteTraces([1]);
    fleet.shares[0] = 0.1;
    await fleet.crowd();
    await fleet.api.send([root(4), root(1)]);
    await fleet.api.runPass();
    expect(await fleet.states()).toEqual(["open", "sealed"]);
    expect(await fleet.traces()).toEqual([[1, 2, 4], [3]]);
    expect(await fleet.api.find("")).toEqual([4, 3, 2, 1]);
  });

  test("with no emptier volume, writes do not keep looking for one", async () => {
    const fleet = await filled([[1], [2]]);
    await fleet.crowd(0.86);
    await fleet.api.send([root(3)]);
    const calls = await fleet.callsOf(() => fleet.api.send([root(4)]));
    expect(calls.map(([name]) => name)).toEqual([
      "volumes.findTraces",
      "residents.load",
      "traces.write",
    ]);
    expect(await fleet.traces()).toEqual([[1], [2, 3, 4]]);
  });

  test("the next write finishes a roll-over that died after the sealing", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const fleet = await filled([[1]], 2);
    await fleet.crowd();
    const watch = (_queries, run, operation) =>
      operation === "volumes.open" ? Promise.reject(new Error("died")) : run();
    expect((await post(fleet.apiWith({ watch }), [root(2)])).status).toBe(503);
    expect(await fleet.api.find("")).toEqual([1]);
    fleet.shares[0] = 0.5;
    await fleet.api.status();
    await fleet.api.send([root(2)]);
    expect(await fleet.traces()).toEqual([[1], [2]]);
  });

  test("a spare that holds the traces of a lost control database is left alone", async () => {
    const fleet = await filled([[1], [2]], 3);
    await env.DB.exec("DELETE FROM volumes WHERE volume > 0; DELETE FROM server_state");
    await fleet.crowd();
    await fleet.api.send([root(3)]);
    expect(await fleet.traces()).toEqual([[1], [2], [3]]);
    expect((await fleet.api.status()).warnings).toEqual([
      expect.stringMatching(/^DB_2 cannot be used/),
    ]);
  });

  test("a Worker that lacks the binding of a volume in use says so", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const fleet = await filled([[1], [2]]);
    const reply = await fleet.apiWith({ spares: [] }).call("GET", `${TRACES}/${mlflowId(2)}`);
    expect(reply).toMatchObject({
      status: 503,
      body: { message: expect.stringContaining("DB_2") },
    });
  });
});

describe.each([
  ["before", false],
  ["after", true],
])("%s the pass has indexed a sealed volume", (_, isIndexed) => {
  async function sealed(lists) {
    const fleet = await filled(lists);
    if (isIndexed) await fleet.api.runPass();
    return fleet;
  }

  test("late spans, repeats, feedback, tags, stated info and files find their trace", async () => {
    const fleet = await sealed([range(1, 200), [201], [202]]);
    const { api } = fleet;
    await api.send([root(7), span({ trace: 150, id: 2, parent: 1 }), root(201), root(203)]);
    await api.ok("POST", "/api/v1/feedback", [feedback(150), feedback(201), feedback(202)]);
    await api.tag("k", "v", 150);
    await api.start({ client_request_id: "c" }, 150);
    const file = traceFile("attachments/00000000-0000-4000-8000-000000000000", 201);
    expect((await api.fetch(file, { method: "PUT", body: "bytes" })).status).toBe(200);

    expect(await fleet.traces()).toEqual([range(1, 200), [201], [202, 203]]);
    const { trace_info, spans } = await api.trace(150);
    expect(trace_info).toMatchObject({
      tags: { k: "v" },
      client_request_id: "c",
      assessments: [{}],
    });
    expect(spans).toHaveLength(2);
    expect(await (await api.fetch(file)).text()).toBe("bytes");
    expect(await api.find("feedback.n = 1")).toEqual([202, 201, 150]);
  });

  test("a trace joins the feedback and the tags that wait for it in a sealed volume", async () => {
    const fleet = await filled([[5]], 2);
    await fleet.api.ok("POST", "/api/v1/feedback", feedback(1));
    await fleet.api.tag("k", "v", 9);
    await fleet.crowd();
    await fleet.api.send([root(6)]);
    if (isIndexed) await fleet.api.runPass();
    const other = await fleet.api.createExperiment("other");
    await fleet.api.send([root(1)]);
    await fleet.api.send([root(9)], { "x-mlflow-experiment-id": other });

    expect(await fleet.traces()).toEqual([[1, 5, 9], [6]]);
    expect(await fleet.api.find(`feedback.n = 1 AND timestamp < ${START_MS + 2000}`)).toEqual([1]);
    expect(await fleet.api.find("tag.k = 'v'", {}, [other])).toEqual([9]);
  });

  test("a trace is found at its new start when a late span or a client moves it", async () => {
    const { api } = await sealed([[5, 6], [7]]);
    await api.send([span({ trace: 5, id: 2, parent: 1, start: 0 })]);
    await api.start({ request_time: new Date(START_MS + 9000).toISOString() }, 6);
    expect(await api.find(`timestamp <= ${START_MS}`)).toEqual([5]);
    expect(await api.find("", { max_results: 1 })).toEqual([6, 7, 5]);
  });

  test("a deleted trace that is sent again is a new trace of the open volume", async () => {
    const fleet = await sealed([[1, 2], [3]]);
    expect(await fleet.api.deleteTraces([1, 3, 4])).toBe(2);
    await fleet.api.send([root(1)]);
    expect(await fleet.traces()).toEqual([[2], [1]]);
    expect((await fleet.api.trace(1)).spans).toHaveLength(1);
  });

  test("a batch of feedback is refused whole if one volume refuses its share", async () => {
    const fleet = await sealed([[1], [2]]);
    await fleet.api.ok("POST", "/api/v1/feedback", feedback(2, { id: "taken" }));
    const batch = [feedback(1), feedback(2, { id: "taken", value: 2 })];
    expect((await fleet.api.call("POST", "/api/v1/feedback", batch)).status).toBe(400);
    expect(await fleet.count("assessments")).toBe(1);
  });

  test("a new policy, a new price and a key's limits hold in every volume", async () => {
    const fleet = await sealed([[1], [2]]);
    const { api } = fleet;
    await api.setPolicy({ redact: { patterns: ["s3cret"] } });
    await api.ok("PUT", "/api/v1/prices", { model: "ours", input: 1e6, output: 0 });
    const attributes = { ...chat(3, 0, "ours"), note: "a s3cret" };
    await api.send([1, 2].map((trace) => span({ trace, id: 2, parent: 1, attributes })));
    const other = await api.createExperiment("other");
    const confined = fleet.apiWith({ key: await api.createKey(["ingest", "read"], other) });
    await post(
      confined,
      [1, 2].map((trace) => span({ trace, id: 3, parent: 1 })),
    );

    for (const trace of [1, 2]) {
      const { trace_info, spans } = await api.trace(trace);
      expect([spans.length, costOf(trace_info).total_cost]).toEqual([2, 3]);
      expect(JSON.stringify(spans)).not.toContain("s3cret");
      expect((await confined.call("GET", `${TRACES}/${mlflowId(trace)}`)).status).toBe(404);
    }
  });
});

test("the directory finds each of more traces than one step takes, whatever their IDs look like", async () => {
  const fleet = await filled([[1], [2]]);
  // A third are consecutive numbers, a third begin with the time, and a third are random.
  await env.DB.exec(
    "WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 33000) " +
      "INSERT INTO labels (trace_id, kind, key, early_ms) SELECT CASE i % 3 WHEN 0 THEN unhex(format('%032x', i)) " +
      "WHEN 1 THEN unhex(format('019a%08x%020x', i, i * i)) ELSE randomblob(16) END, 'tag', 'k', unixepoch() * 1000 FROM n",
  );
  await fleet.api.runPass();
  const [rows] = await fleet.rows("SELECT lower(hex(trace_id)) AS id FROM labels");
  const { control } = openStorage({ DB: env.DB });
  const { candidatesOf } = await surveyTraces(control, [...rows.map(({ id }) => id), traceId(2)]);
  control.lease.release();
  expect(rows.filter(({ id }) => candidatesOf(id)[0].volume !== 0)).toEqual([]);
  expect(candidatesOf(traceId(2))).toMatchObject([{ volume: 1 }]);
});

describe("calls", () => {
  const uses = {
    ingest: (api) => api.send([root(5000)]),
    "reading the oldest trace": (api) => api.trace(1),
    "reading the newest trace": (api, last) => api.trace(last),
    "the newest page": (api) => api.search({ max_results: 5 }),
  };

  test.each(Object.keys(uses))(
    "%s takes one call with one volume, and two with many",
    async (name) => {
      const fleet = await filled([range(1, 10)], 6);
      expect(await fleet.callsOf(() => uses[name](fleet.api, 10))).toHaveLength(1);
      await fleet.api.deleteTraces([5000]);
      for (let volume = 1; volume < 6; volume++) {
        await fleet.crowd();
        await fleet.api.send(range(10 * volume + 1, 10 * volume + 10).map((trace) => root(trace)));
      }
      await fleet.api.runPass();
      expect(await fleet.callsOf(() => uses[name](fleet.api, 60))).toHaveLength(2);
    },
  );

  test("a list does not wait for its survey, and begins again if that has changed", async () => {
    const fleet = await filled([[1], [2]], 3);
    await fleet.api.runPass();
    await fleet.api.find("");
    const searched = Promise.withResolvers();
    const api = fleet.apiWith({
      async watch(_queries, run, operation) {
        if (operation === "volumes.findStarts") await searched.promise;
        if (operation === "search") searched.resolve();
        return run();
      },
    });
    expect(await api.find("")).toEqual([2, 1]);

    await fleet.crowd();
    await fleet.api.send([root(3)]);
    const calls = await fleet.callsOf(async () => expect(await api.find("")).toEqual([3, 2, 1]));
    // The guess asks only the volume that was open before, and gets no further than that.
    expect(calls.filter(([name]) => name === "search").map(([, index]) => index)).toEqual([
      1, 2, 1, 0,
    ]);
  });

  test("a trace that was listed or read lately is read in one call, even once it has moved", async () => {
    const fleet = await filled([[701], [702]]);
    const { api } = fleet;
    await api.runPass();
    await api.find("");
    const callsToRead = async () => (await fleet.callsOf(() => api.trace(701))).length;
    expect(await callsToRead()).toBe(1);
    await api.deleteTraces([701]);
    await api.send([root(701, { sent: "again" })]);
    expect(JSON.stringify((await api.trace(701)).spans)).toContain("again");
    expect([await fleet.traces(), await callsToRead()]).toEqual([[[], [701, 702]], 1]);
  });

  test("an idle pass takes 15 for each volume, so that the most volumes fit in one", async () => {
    const fleet = await fleetOf(6);
    const counts = [];
    for (const trace of range(1, 6)) {
      if (trace > 1) await fleet.crowd();
      await fleet.api.send([root(trace, chat(1, 1))]);
      wait(DAY_MS);
      await fleet.api.archiveNow();
      counts.push((await fleet.callsOf(() => fleet.runCron())).length);
    }
    expect(counts.slice(1).map((count, index) => count - counts[index])).toEqual(Array(5).fill(15));
    // After 800 calls, a pass gives no further volume its turn.
    expect(counts[0] + (MAX_DATABASES - 1) * 15).toBeLessThan(800);
  });

  test("a list and a chart ask only the volumes that they reach", async () => {
    const fleet = await filled([[1, 2], [3, 4], [5, 6], [7, 8], [9]]);
    await fleet.api.runPass();
    const asked = async (use) => volumesIn(await fleet.callsOf(use)).sort();
    expect(await asked(() => fleet.api.search({ max_results: 2 }))).toEqual([3, 4]);
    expect(await asked(() => fleet.api.find(`timestamp < ${START_MS + 3500}`))).toEqual([0, 1, 4]);
    const chart = {
      experiment_ids: ["0"],
      view_type: "TRACES",
      metric_name: "trace_count",
      aggregations: [{ aggregation_type: "COUNT" }],
      start_time_ms: START_MS + 5000,
      end_time_ms: START_MS + 6000,
    };
    expect(await asked(() => fleet.api.ok("POST", `${TRACES}/metrics`, chart))).toEqual([2, 4]);
  });
});

test("a volume that is down fails only what needs it, and no answer is partial", async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const fleet = await filled([[1], [2], [3, 4, 5]]);
  const { api } = fleet;
  await api.runPass();
  fleet.down.add(1);

  await api.send([root(6), span({ trace: 1, id: 2, parent: 1 })]);
  expect((await api.trace(1)).spans).toHaveLength(2);
  expect((await api.search({ max_results: 2 })).traces).toHaveLength(2);
  expect(await api.deleteTraces([3])).toBe(1);
  const locations = [{ mlflow_experiment: { experiment_id: "0" } }];
  const statuses = [
    await post(api, [root(2)]),
    await api.call("GET", `${TRACES}/${mlflowId(2)}`),
    await api.call("POST", `${TRACES}/batchGetInfos`, { trace_ids: [1, 2].map(mlflowId) }),
    await api.call("POST", `${TRACES}/search`, { locations }),
    await api.call("GET", "/api/v1/sessions?experiment_id=0"),
    await api.call("POST", `${TRACES}/delete-traces`, {
      experiment_id: "0",
      request_ids: [mlflowId(2)],
    }),
  ].map(({ status }) => status);
  expect(statuses).toEqual(statuses.map(() => 503));

  await api.setTag("mlflow.trace.archiveNow", "{}");
  await expect(fleet.runCron()).rejects.toThrow("The database DB_2 failed");
  expect([locationOf(await api.info(1)), locationOf(await api.info(6))]).toEqual([
    "ARCHIVE_REPO",
    "ARCHIVE_REPO",
  ]);
  expect((await api.status()).warnings[0]).toMatch(/^DB_2 cannot be used/);
  fleet.down.clear();
  await api.runPass();
  expect(locationOf(await api.info(2))).toBe("ARCHIVE_REPO");
});

test("deleting some of the oldest traces takes them from volumes that overlap in time", async () => {
  const fleet = await filled([
    [1, 4, 5],
    [2, 6],
    [3, 7],
  ]);
  await fleet.api.archiveNow();
  const body = { experiment_id: "0", max_timestamp_millis: START_MS + 6000, max_traces: 4 };
  expect(await fleet.api.ok("POST", `${TRACES}/delete-traces`, body)).toEqual({
    traces_deleted: 4,
  });
  expect(await fleet.traces()).toEqual([[5], [6], [7]]);
  await fleet.api.runPass();
  const text = await bucketText();
  expect(range(1, 7).filter((trace) => text.includes(traceId(trace)))).toEqual([5, 6, 7]);
});

test("retention, a purge and new prices reach every volume", async () => {
  const fleet = await fleetOf(3);
  const { api } = fleet;
  const other = await api.createExperiment("other");
  for (const trace of [1, 2, 3]) {
    await api.send([root(trace, chat(2, 0, "ours"))]);
    await api.send([root(10 + trace)], { "x-mlflow-experiment-id": other });
    await fleet.crowd();
  }
  await api.ok("PUT", "/api/v1/prices", { model: "ours", input: 5e5, output: 0 });
  await api.runPass();
  expect(await api.find("cost = 1")).toEqual([3, 2, 1]);
  await api.ok("PUT", "/api/v1/prices", { model: "ours", input: 1e6, output: 0 });
  for (let resume = 0; resume !== null; )
    ({ resume } = await api.ok("POST", "/api/v1/prices/apply", { model: "ours", resume }));
  expect(await api.find("cost = 2")).toEqual([3, 2, 1]);

  await api.ok("POST", "/api/2.0/mlflow/experiments/delete", { experiment_id: other });
  expect(await api.ok("POST", `/api/v1/experiments/${other}/purge`)).toEqual({
    deleted: 3,
    more: false,
  });
  wait(2 * DAY_MS);
  await fleet.runCron({ SPANLOFT_DELETE_AFTER: "1d" });
  expect(await fleet.traces()).toEqual([[], [], []]);
});

test("the status gives the days that are left, long before the last volume is full", async () => {
  const fleet = await filled([[1]], 2);
  fleet.shares[0] = 0.1;
  await fleet.runCron();
  wait(4 * DAY_MS);
  fleet.shares[0] = 0.14;
  await fleet.runCron();
  expect(await fleet.api.status()).toMatchObject({
    capacity: { bytes: 1.4e9, limit_bytes: 20e9, days_left: 182 },
    volumes: [
      { binding: "DB", state: "open" },
      { binding: "DB_2", state: "spare" },
    ],
    warnings: [],
  });
  fleet.shares[0] = 0.3;
  expect((await fleet.api.status()).warnings).toEqual([
    expect.stringMatching(
      /15% of their limit\. At the recent rate there are 33 days left\. .*--databases 4/,
    ),
  ]);
});

test("a restore fills as many volumes as it needs, and a trace in two packs stays whole", async () => {
  const { api } = await fleetOf(1);
  await api.send([root(1), root(2)]);
  await api.archiveNow();
  wait(DAY_MS);
  await api.send([root(3), root(4), span({ trace: 1, id: 2, parent: 1, start: 0 })]);
  await api.tag("k", "v", 1);
  await api.archiveNow();
  wait(DAY_MS);
  await api.send([root(5), root(6)]);
  await api.archiveNow();
  await api.deleteTraces([6]);
  const before = await Promise.all(range(1, 5).map(api.otlp));

  const fleet = await fleetOf(3, "SPARE");
  fleet.beforeCall = (operation, index) => {
    if (operation === "traces.write") fleet.shares[index] = 0.85;
  };
  await fleet.api.restore();
  await fleet.api.restore();
  expect(await fleet.traces()).toEqual([[1, 2], [3, 4], [5]]);
  for (let pass = 0; pass < 2; pass++) {
    expect(await Promise.all(range(1, 5).map(fleet.api.otlp))).toEqual(before);
    expect(await fleet.api.find("tag.k = 'v'")).toEqual([1]);
    await fleet.api.archiveNow();
  }
  expect(await bucketText()).not.toContain(traceId(6));
  expect((await objectKeys()).length).toBe(await fleet.count("objects"));
});
