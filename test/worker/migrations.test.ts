import { applyD1Migrations } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";

const SOUND_MS = 1_769_904_000_000;
const all = async (sql) => (await env.BLANK.prepare(sql).all()).results;

async function insert(table, row) {
  const sql = `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).fill("?")})`;
  await env.BLANK.prepare(sql)
    .bind(...Object.values(row))
    .run();
}

const zeros = (names) => Object.fromEntries(names.split(" ").map((name) => [name, 0]));
const TRACE = zeros(
  "experiment_id received_ms content_bytes end_ms span_count has_orphans unpriced_calls unattributed_tokens lead_rank state name tags",
);
const SPAN = zeros("revision size checksum fidelity end_ns status name cost_is_stated counted");

test("the first migration after the release mends what the release stored wrongly", async () => {
  await applyD1Migrations(env.BLANK, env.MIGRATIONS.slice(0, 1));
  const trace = (key, more) =>
    insert("traces", { ...TRACE, key, trace_id: key, start_ms: SOUND_MS, ...more });
  await trace(1, {
    start_ms: 1_769_904,
    archived_revision: 2,
    revision: 2,
    ranges: "[[1,0,50,1]]",
  });
  await trace(2, { start_ms: 1_769_904 });
  await trace(3, { revision: 0 });
  for (const [trace_key, span_id, start_ns] of [
    [1, 1, `${SOUND_MS}000000`],
    [1, 2, SOUND_MS],
    [2, 1, SOUND_MS],
  ]) {
    await insert("spans", { ...SPAN, trace_key, span_id, start_ns });
  }
  // The second pack describes a trace that does not lead to it, and the third one that is deleted.
  for (const [id, trace_keys] of [
    [1, "[1]"],
    [2, "[1]"],
    [3, "[9]"],
  ]) {
    await insert("packs", { id, family: `pack ${id}`, trace_keys });
    await insert("records", { family: `pack ${id}`, changes: 0 });
  }

  await applyD1Migrations(env.BLANK, env.MIGRATIONS);
  expect(await all("SELECT start_ms, stage FROM traces ORDER BY key")).toEqual([
    { start_ms: SOUND_MS, stage: 0 },
    { start_ms: 1_769_904, stage: 1 },
    { start_ms: SOUND_MS, stage: 1 },
  ]);
  expect(await all("SELECT family FROM records WHERE changes > saved")).toEqual([
    { family: "pack 2" },
    { family: "pack 3" },
  ]);
});
