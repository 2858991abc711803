import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { sumOf } from "../../src/model/lists.ts";
import { chat, span } from "../support/spans.ts";
import {
  ask,
  expectAsScanned,
  FIRST_MS,
  HOUR,
  LATENCY,
  QUESTIONS,
  ranking,
  scan,
} from "./digest-questions.ts";
import { api, apiWith, count, metered, rows, wait } from "./harness.ts";

/** Trace n + 1 is in hour n modulo `hours`. */
function send(hours, tracesInHour, attributesOf = () => ({})) {
  const spans = Array.from({ length: hours * tracesInHour }, (_, at) => {
    const start = (at % hours) * HOUR + at;
    const attributes = { ...chat(10, 1), ...attributesOf(at) };
    return span({ trace: at + 1, start, end: start + ((at * 7919) % 5000), attributes });
  });
  return api.send(spans);
}

/** Makes many traces quickly, as copies of trace 1 without its spans. `n` counts them in the SQL. */
async function copyTrace(copies, changes) {
  const own = { trace_id: "unhex(format('%032x', n + 1e6))", ...changes };
  const columns = await rows("SELECT name FROM pragma_table_info('traces') WHERE name <> 'key'");
  const names = columns.map(({ name }) => name);
  await rows(`WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT ${copies})
    INSERT INTO traces (${names}) SELECT ${names.map((name) => own[name] ?? name)} FROM numbers, traces WHERE key = (SELECT min(key) FROM traces)`);
}

const startingAt = (ms) => ({
  start_ms: `${FIRST_MS} + ${ms}`,
  end_ms: `${FIRST_MS} + ${ms} + n * 7919 % 5000`,
});

async function operationsOf(use) {
  const operations = [];
  await use(apiWith({ watch: (_queries, run, operation) => operations.push(operation) && run() }));
  return operations;
}

const digestText = async () =>
  JSON.stringify(
    await rows("SELECT json(sizes), json(short), json(long), json(quarters) FROM digests"),
  );

test("a chart takes one call, or two with percentiles, and reads no trace of a digested hour", async () => {
  await send(2, 500, (at) => ({ "user.id": `user ${at % 5}`, "mlflow.traceTag.plan": "free" }));
  expect(await api.runPass()).toMatchObject({ more: false });
  for (const question of QUESTIONS) {
    const { calls, read } = await metered((server) => ask(server, question));
    expect(calls).toBe(question === LATENCY ? 2 : 1);
    // Most of these are rows of the schema.
    expect(read).toBeLessThan(400);
  }
});

const startsAt = (minutes) => ({
  time_bucket_starts_ms: [0, 1].map((hour) => FIRST_MS + hour * HOUR + minutes * 60_000),
});

test.each([
  ["India's midnight", startsAt(30)],
  ["Nepal's midnight", startsAt(15)],
  ["every quarter of an hour", { time_interval_seconds: 900 }],
])("a chart whose buckets start at %s reads no trace of a digested hour", async (_name, frame) => {
  const spans = Array.from({ length: 1000 }, (_, at) => {
    const start = (at * HOUR) / 500;
    return span({
      trace: at + 1,
      start,
      end: start + ((at * 7919) % 5000),
      attributes: chat(at, 1),
    });
  });
  await api.send(spans);
  await api.assess({ feedback: { value: 1 } });
  await api.runPass();
  const isRanking = ([, , , { dimensions }]) => /^(user|tag\.)/.test(dimensions?.[0]);
  for (const question of QUESTIONS.filter((each) => !isRanking(each))) {
    const { read } = await metered((server) => ask(server, question, frame));
    expect(read, JSON.stringify(question)).toBeLessThan(400);
  }
  for (const question of QUESTIONS) await expectAsScanned(api, question, frame);
});

test("an idle pass makes one call for digests, and archival leaves them as they are", async () => {
  await send(2, 70);
  await api.runPass();
  const stamps = await rows("SELECT stamp FROM digests");
  expect(stamps).toHaveLength(2);
  const operations = await operationsOf((server) => server.archiveNow());
  expect(await count("contents")).toBe(0);
  expect(operations.filter((name) => name.startsWith("digests."))).toEqual(["digests.listDue"]);
  expect(await rows("SELECT stamp FROM digests")).toEqual(stamps);
});

test("an hour with few traces gets no digest, and one with a trace in progress waits", async () => {
  await send(1, 70);
  await api.send([span({ trace: 100, start: HOUR }), span({ trace: 101, id: 2, parent: 1 })]);
  expect(await api.runPass()).toMatchObject({ more: false });
  expect([await count("digests"), await count("due_hours")]).toEqual([0, 1]);
  wait(HOUR + 1);
  await api.runPass();
  expect([await count("digests"), await count("due_hours")]).toEqual([1, 0]);
});

test.each([
  ["DELETE FROM assessments", 2],
  ["DELETE FROM labels", 2],
  ["UPDATE spans SET model = 'other' WHERE trace_key = (SELECT min(key) FROM traces)", 2],
  [`UPDATE traces SET start_ms = start_ms + ${HOUR} WHERE key = (SELECT min(key) FROM traces)`, 1],
])("%s leaves %i of three digests", async (change, left) => {
  await send(3, 70);
  await api.assess({ feedback: { value: 1 } });
  await api.tag("plan", "free");
  await api.runPass();
  await rows(change);
  expect([await count("digests"), await count("due_hours")]).toEqual([left, 3 - left]);
});

test("an hour's digest adds five written rows, from ingest to the archive", async () => {
  await api.runPass();
  let written = 0;
  async function watch(_queries, run, operation) {
    const results = await run();
    if (operation.startsWith("digests."))
      written += sumOf(results, ({ meta }) => meta.rows_written);
    return results;
  }
  await send(2, 70);
  written += await count("due_hours");
  await apiWith({ watch }).archiveNow();
  expect(written).toBe(2 * 5);
});

test("a deleted trace leaves no user, tag or feedback in any digest", async () => {
  const secrets = { "user.id": "secret user", "mlflow.traceTag.secret key": "secret value" };
  await send(2, 70, (at) => (at === 0 ? secrets : {}));
  await api.assess({ assessment_name: "secret name", feedback: { value: 1 } });
  await api.runPass();
  expect(new Set((await digestText()).match(/secret \w+/g)).size).toBe(4);
  await api.deleteTraces([1]);
  expect(await count("digests")).toBe(1);
  expect(await digestText()).not.toContain("secret");
});

test("a dimension with a value for each trace is scanned, and leaves the others in the digest", async () => {
  const unique = (at) => String(at).padStart(100, "x");
  await send(2, 100, (at) => ({ "user.id": unique(at), "mlflow.traceTag.request": unique(at) }));
  await api.runPass();
  expect(await digestText()).not.toContain("xxx");
  expect(await digestText()).toContain("gpt-4o-mini");
  for (const name of ["user", "tag.request"]) {
    expect(await ask(api, ranking(name))).toHaveLength(200);
  }
});

test("digests are not read while a trigger is missing, and the next pass makes them again", async () => {
  await send(1, 70);
  await api.runPass();
  await rows("DROP TRIGGER digests_traces_delete");
  await api.deleteTraces([1]);
  const question = ["TRACES", "trace_count", ["COUNT"], {}];
  expect(await ask(api, question)).toEqual([{ COUNT: 69 }]);
  await api.runPass();
  expect([await count("digests"), await ask(api, question)]).toEqual([1, [{ COUNT: 69 }]]);
});

test("a migration that rebuilds the traces drops the triggers that name them first", () => {
  const first = env.MIGRATIONS.findIndex(({ name }) => name.endsWith("_digests.sql"));
  expect(first).toBeGreaterThan(0);
  // The tests migrate before any pass has run, so only a real upgrade would fail on the triggers.
  const careless = env.MIGRATIONS.slice(first).filter(({ queries }) => {
    const text = queries.join();
    return /DROP TABLE `?(?:traces|digests|due_hours)\b/.test(text) && !/DROP TRIGGER/.test(text);
  });
  expect(careless).toEqual([]);
});

test("a percentile starts again if a digest goes between its two calls", async () => {
  await send(2, 70);
  await api.runPass();
  let isDone = false;
  async function watch(_queries, run, operation) {
    if (operation === "metrics.digests" && !isDone) {
      isDone = true;
      await api.send([span({ trace: 1, id: 2, parent: 1, end: 9000 })]);
      await api.runPass();
    }
    return run();
  }
  expect(await ask(apiWith({ watch }), LATENCY)).toEqual(await scan(api, LATENCY));
  expect(isDone).toBe(true);
});

test("a pass reports more until it has caught up with the hours of an older store", async () => {
  await send(1, 1);
  // Each experiment takes calls of its own.
  for (let index = 1; index < 60; index++) await api.createExperiment(`number ${index}`);
  const ids = "(SELECT json_group_array(id) FROM experiments)";
  await copyTrace(60 * 64, { experiment_id: `${ids} ->> (n % 60)` });
  expect(await api.runPass()).toMatchObject({ more: true });
  expect(await api.runPass()).toMatchObject({ more: false });
  expect([await count("digests"), await count("due_hours")]).toEqual([60, 0]);
});

test("hours, gaps and sections that are too large for one call agree with a scan", async () => {
  await send(1, 1);
  // Half of the traces are in one hour, and the others in 70.
  const ms = `iif(n % 2, n * 100, (1 + n / 2 % 70) * ${HOUR} + n)`;
  await copyTrace(10_000, { ...startingAt(ms), user: "format('%.240c', 'x') || (n % 140)" });
  // A trace may have more characters in its digest the more spans it has.
  await rows("UPDATE traces SET span_count = 8");
  const questions = [LATENCY, ranking("user")];
  const halfHours = Array.from({ length: 60 }, (_, hour) => FIRST_MS + (hour + 0.5) * HOUR);
  for (const question of questions) await expectAsScanned(api, question);
  await api.runPass();
  expect(await count("digests")).toBe(71);
  for (const frame of [{}, { time_bucket_starts_ms: halfHours }, { start_time_ms: FIRST_MS + 1 }]) {
    for (const question of questions) await expectAsScanned(api, question, frame);
  }
});

test("sections that are too long for one answer come in several", async () => {
  await send(1, 1);
  const user = "format('%.240c', 'x') || (n / 100)";
  await copyTrace(7000, { ...startingAt(`n % 100 * ${HOUR}`), user, span_count: 50 });
  await api.runPass();
  const operations = await operationsOf((server) => expectAsScanned(server, ranking("user")));
  expect(operations.filter((name) => name === "metrics.digests")).toHaveLength(2);
});
