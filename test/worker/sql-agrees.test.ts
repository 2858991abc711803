// Some rules exist both in TypeScript and in SQL. These tests hold each pair equal.
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { rankOf } from "../../src/model/rank.ts";
import { METADATA, TAGS } from "../../src/model/trace-keys.ts";
import { orm } from "../../src/store/sql/steps.ts";
import { precedence } from "../../src/store/volume/traces/write.ts";
import { mlflowId, TRACES } from "../support/client.ts";
import { chat, span } from "../support/spans.ts";
import { api, rows } from "./harness.ts";

test("SQL prefers the same copy of a span as the rank does", async () => {
  const time = fc.constantFrom(0n, 1n, 2n ** 53n + 1n, 2n ** 53n + 2n, 2n ** 63n - 1n);
  const number = fc.constantFrom(0, 15, 16, 2 ** 32 - 1);
  const fields = {
    parentId: fc.constantFrom(null, "01", "02"),
    startNs: time,
    endNs: time,
    fidelity: fc.integer({ min: -1, max: 2 }),
    size: number,
    checksum: number,
  };
  // The second copy differs in only some fields, so that the later ones often decide.
  const pairs = fc
    .sample(fc.tuple(fc.record(fields), fc.record(fields, { requiredKeys: [] })), {
      seed: 1,
      numRuns: 500,
    })
    .map(([copy, changes]) => [copy, { ...copy, ...changes }]);
  const asRow = ({ parentId, startNs, endNs, fidelity, size, checksum }) =>
    `(SELECT ${parentId} AS parent_id, ${startNs} AS start_ns, ${endNs} AS end_ns,
      ${fidelity} AS fidelity, ${size} AS size, ${checksum} AS checksum)`;
  const [first, second] = ["a", "b"].map((name) => orm.dialect.sqlToQuery(precedence(name)).sql);

  for (const [a, b] of pairs) {
    const [{ wins }] = await rows(
      `SELECT ${first} > ${second} AS wins FROM ${asRow(a)} a, ${asRow(b)} b`,
    );
    const rank = (copy) => rankOf({ ...copy, spanId: "00" });
    expect({ a, b, wins }).toEqual({ a, b, wins: Number(rank(a) < rank(b)) });
  }
});

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const word = fc.constantFrom("a", "b");

const anySpan = fc.record({
  id: fc.integer({ min: 1, max: 3 }),
  parent: fc.nat(3),
  start: fc.nat(3),
  end: fc.nat(3),
  name: word,
  status: fc.record({ code: fc.nat(2) }),
  attributes: fc
    .tuple(
      fc.constantFrom({}, chat(10, 1), chat(20, 0, "unknown"), chat(5, 5, null)),
      some({ "session.id": word, "user.id": word, "mlflow.traceTag.team": word }),
    )
    .map(([call, rest]) => ({ ...call, ...rest })),
});

const anyStatedInfo = some({
  state: fc.constantFrom("OK", "ERROR", "IN_PROGRESS"),
  request_time: fc.constant("2026-03-01T00:00:00Z"),
  execution_duration: fc.constant("2s"),
  client_request_id: word,
  tags: some({ team: word, [TAGS.name]: word }),
  trace_metadata: some({
    own: word,
    [METADATA.session]: word,
    [METADATA.usage]: fc.constant('{"input_tokens": 7, "output_tokens": 1, "total_tokens": 8}'),
    [METADATA.cost]: fc.constant('{"input_cost": 0.5, "output_cost": 0.25, "total_cost": 0.75}'),
    "mlflow.trace.sizeStats": fc.constant('{"num_spans": 2}'),
  }),
});

const anyTrace = fc.record({
  spans: fc.array(anySpan, { maxLength: 3 }),
  stated: fc.option(anyStatedInfo, { freq: 2 }),
  // A null value deletes the tag.
  edits: fc.array(fc.tuple(fc.constantFrom("team", TAGS.name), fc.option(word)), { maxLength: 2 }),
});

async function store({ spans, stated, edits }, trace) {
  if (stated || spans.length === 0) await api.start(stated ?? {}, trace);
  for (const each of spans) await api.send([span({ ...each, trace })]);
  for (const [key, value] of edits) {
    if (value === null) await api.call("DELETE", `${TRACES}/${mlflowId(trace)}/tags`, { key });
    else await api.tag(key, value, trace);
  }
}

/** What a client sees of a trace, under the name that a filter has for each value. */
function fieldsOf(info) {
  const named = (prefix, values) =>
    Object.entries(values).map(([key, value]) => [`${prefix}.\`${key}\``, value]);
  const figures = (key) => JSON.parse(info.trace_metadata[key] ?? "{}");
  const durationMs = Math.round(Number.parseFloat(info.execution_duration) * 1000);
  return {
    status: info.state,
    name: info.tags[TAGS.name],
    timestamp: Date.parse(info.request_time),
    execution_time: durationMs,
    end_time: Date.parse(info.request_time) + durationMs,
    client_request_id: info.client_request_id,
    session: info.trace_metadata[METADATA.session],
    user: info.trace_metadata[METADATA.user],
    total_tokens: figures(METADATA.usage).total_tokens,
    total_cost: figures(METADATA.cost).total_cost,
    ...Object.fromEntries([...named("tag", info.tags), ...named("metadata", info.trace_metadata)]),
  };
}

/** Any tag or metadata that an info gains is checked here, without a change to this test. */
async function expectFiltersMatchInfos() {
  const infos = (await api.search()).traces;
  const shown = infos.map((info) => [Number(`0x${info.trace_id.slice(3)}`), fieldsOf(info)]);
  for (const name of new Set(shown.flatMap(([, fields]) => Object.keys(fields)))) {
    const byValue = Map.groupBy(shown, ([, fields]) => fields[name]);
    for (const [value, own] of [...byValue].slice(0, 6)) {
      const literal = typeof value === "string" ? `'${value}'` : value;
      const filter = value === undefined ? `${name} IS NULL` : `${name} = ${literal}`;
      expect(await api.find(filter), filter).toEqual(own.map(([number]) => number));
    }
  }
  return new Set(infos.map(({ state }) => state));
}

test("a filter on any field finds just the traces whose info shows that value", async () => {
  for (const [index, trace] of fc.sample(anyTrace, { seed: 4, numRuns: 50 }).entries()) {
    await store(trace, index + 1);
    if (index === 20) await api.archiveNow();
  }
  expect(await expectFiltersMatchInfos()).toEqual(new Set(["OK", "ERROR", "IN_PROGRESS"]));
  // A trace without a root stops being in progress once it has been quiet for long.
  vi.setSystemTime(Date.now() + 86_400_000);
  await expectFiltersMatchInfos();
});
