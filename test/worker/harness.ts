import { env } from "cloudflare:workers";
import { gunzipSync } from "node:zlib";
import { vi } from "vitest";
import { watchD1 } from "../../bench/watch-d1.ts";
import worker from "../../src/index.ts";
import { bindingOf } from "../../src/model/volumes.ts";
import { client } from "../support/client.ts";
import { decodeRequest } from "../support/proto.ts";

export const KEY = "test-admin-key";

/** Limits of Cloudflare's paid plan that Miniflare does not check. A test that adds to this fails. */
export const breaches = [];

// Control and volume share a database, so nothing else would notice a transaction that needs both.
const anyOf = (tables) =>
  new RegExp(`(?:FROM|JOIN|INTO|UPDATE) "?(?:${tables.replaceAll(" ", "|")})\\b`, "i");
const CONTROL_TABLES = anyOf(
  "experiments experiment_tags runs run_metrics prices api_keys alerts alert_messages " +
    "prompts prompt_versions models scorers datasets dataset_records volumes directory volume_starts",
);
const VOLUME_TABLES = anyOf(
  "traces spans contents content_parts uploads assessments labels packs tombstones twin_claims " +
    "digests due_hours sketches",
);

/** A further volume has a bare row for each experiment, which only its foreign key needs. */
const ADMITS_EXPERIMENT = /INSERT INTO experiments \(id, name, created_ms, updated_ms\)/;

function withinLimits(d1, invocation) {
  const bytes = (value) =>
    Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value));
  const check = (what, size, limit) => size > limit && breaches.push(`${what}: ${size}`);
  return watchD1(d1, async (queries, run, operation) => {
    const statements = queries.map(({ sql }) => sql).filter((sql) => !ADMITS_EXPERIMENT.test(sql));
    const touches = (tables) => statements.some((sql) => tables.test(sql));
    if (touches(CONTROL_TABLES) && touches(VOLUME_TABLES))
      breaches.push(`${operation} needs both databases`);
    check("D1 calls in one invocation", ++invocation.calls, 1000);
    check("bytes in one call", bytes(queries), 32 * 2 ** 20);
    for (const { values } of queries) {
      // A row holds no more than the values of the statement that writes it.
      for (const value of values) check("bytes in one value", bytes(value), 2_000_000);
    }
    const results = await run();
    check("bytes in one result", bytes(results), 32 * 2 ** 20);
    for (const row of results.flatMap((result) => result.results)) {
      check("bytes in one row", bytes(row), 2_000_000);
    }
    return results;
  });
}

/**
 * The Worker's environment for one invocation. `watch` can delay or fail each D1 call, and is also told
 * the index of its database.
 */
function environment({ watch, d1 = env.DB, spares = [], ...overrides }) {
  const invocation = { calls: 0 };
  const databases = [d1, ...spares].map((each, index) => [
    bindingOf(index),
    withinLimits(watch ? watchD1(each, (...call) => watch(...call, index)) : each, invocation),
  ]);
  return {
    ...Object.fromEntries(databases),
    ARCHIVE: env.ARCHIVE,
    SPANLOFT_ADMIN_KEY: KEY,
    ...overrides,
  };
}

export async function invoke(url, init, overrides = {}) {
  // A test outlives its requests, so nothing has to be kept alive for them.
  return worker.fetch(new Request(url, init), environment(overrides), { waitUntil() {} });
}

/** Moves the clock on. */
export const wait = (ms) => vi.setSystemTime(Date.now() + ms);

export function runCron(overrides = {}) {
  return worker.scheduled({}, environment(overrides));
}

export function apiWith({ key = KEY, ...overrides }) {
  return client((path, init = {}) => {
    const headers = { authorization: `Bearer ${key}`, ...init.headers };
    return invoke(`https://spanloft.test${path}`, { ...init, headers }, overrides);
  });
}

export const api = apiWith({});

export async function apiWithKey(scopes, experiment) {
  return apiWith({ key: await api.createKey(scopes, experiment) });
}

/**
 * What D1 bills for the requests that `use` makes through the API that it is given. `mostRead` is
 * of any one statement.
 */
export async function metered(use) {
  const bill = { calls: 0, read: 0, mostRead: 0, written: 0 };
  async function watch(_queries, run) {
    const results = await run();
    bill.calls++;
    for (const { meta } of results) {
      bill.read += meta.rows_read ?? 0;
      bill.mostRead = Math.max(bill.mostRead, meta.rows_read ?? 0);
      bill.written += meta.rows_written ?? 0;
    }
    return results;
  }
  await use(apiWith({ watch }));
  return bill;
}

/** The R2 binding with some methods replaced. */
export function bucketWith(methods) {
  const real = ["put", "get", "delete", "list"].map((name) => [
    name,
    env.ARCHIVE[name].bind(env.ARCHIVE),
  ]);
  return { ...Object.fromEntries(real), ...methods };
}

export async function rows(sql) {
  return (await env.DB.prepare(sql).all()).results;
}

export async function count(table) {
  return (await rows(`SELECT count(*) AS n FROM ${table}`))[0].n;
}

export async function objectKeys() {
  return (await env.ARCHIVE.list()).objects.map(({ key }) => key);
}

export async function readObject(key) {
  return Buffer.from(await (await env.ARCHIVE.get(key)).arrayBuffer());
}

/** The spans in all packs, read with the stock gunzip and decoder. */
export async function packedSpans() {
  const packs = (await objectKeys()).filter((key) => key.endsWith(".otlp"));
  const bytes = Buffer.concat(await Promise.all(packs.map(readObject)));
  // A pack may hold only traces that have no spans.
  const { resourceSpans = [] } = packs.length > 0 ? decodeRequest(gunzipSync(bytes)) : {};
  return resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap(({ spans }) => spans));
}

/** Every object in the bucket as text, with the packs inflated. */
export async function bucketText() {
  const read = async (key) =>
    (key.endsWith(".otlp") ? gunzipSync : Buffer.from)(await readObject(key));
  return Buffer.concat(await Promise.all((await objectKeys()).map(read))).toString("latin1");
}

export const TABLES = (
  "spans sketches contents content_parts uploads assessments labels objects packs records tombstones twin_claims " +
  "server_state api_keys run_metrics runs traces prices experiment_tags alerts alert_messages " +
  "prompt_versions prompts models scorers dataset_records datasets directory volume_starts volumes " +
  "digests due_hours"
).split(" ");

export async function emptyDatabase(d1) {
  const deletes = [...TABLES, "experiments WHERE id > 0"].map((table) => `DELETE FROM ${table}`);
  // The first pass makes the triggers.
  const triggers = await d1.prepare("SELECT name FROM sqlite_schema WHERE type = 'trigger'").all();
  await d1.batch(
    [
      ...triggers.results.map(({ name }) => `DROP TRIGGER ${name}`),
      ...deletes,
      // A sketch's false matches depend on its trace's key, which must not depend on earlier tests.
      "UPDATE sqlite_sequence SET seq = 0 WHERE name = 'traces'",
      "UPDATE experiments SET policy = NULL",
      "INSERT INTO volumes (volume, opening) VALUES (0, 1)",
    ].map((sql) => d1.prepare(sql)),
  );
}

export async function emptyStorage() {
  await emptyDatabase(env.DB);
  const keys = await objectKeys();
  if (keys.length > 0) await env.ARCHIVE.delete(keys);
}

/** A server whose database was rebuilt from the bucket alone. */
export async function restored(overrides = {}) {
  await emptyDatabase(env.SPARE);
  const spare = apiWith({ d1: env.SPARE, ...overrides });
  return Object.assign(spare, { report: await spare.restore() });
}
