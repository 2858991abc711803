/** @module-tag long */
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { protobufFromJson } from "../../src/otlp/from-json.ts";
import { delimitedHeader } from "../../src/otlp/wire.ts";
import { JSON_TYPE, PROTOBUF, TRACES } from "../support/client.ts";
import { decode, decodeRequest, encodeRequest } from "../support/proto.ts";
import {
  chat,
  keyValues,
  locationOf,
  noise,
  plainAttributes,
  request,
  span,
  Typed,
  traceId,
  usageOf,
} from "../support/spans.ts";
import { api, apiWith, count, metered, objectKeys, readObject, runCron } from "./harness.ts";

const MiB = 2 ** 20;

/** A request of exactly `size` bytes, nearly all of them in one attribute. */
function filledTo(size, encode) {
  const withImage = (image) =>
    encode(request([span({ attributes: { "input.value": image } }), span({ id: 2, parent: 1 })]));
  const overhead = withImage("x".repeat(size - 1000)).length - (size - 1000);
  const image = noise(size - overhead);
  return { image, body: withImage(image) };
}

async function messageOf(response) {
  const isJson = response.headers.get("content-type") === JSON_TYPE["content-type"];
  return (isJson ? await response.json() : decode("Status", await response.arrayBuffer())).message;
}

test.each([
  ["protobuf", 32, PROTOBUF, encodeRequest],
  ["JSON", 16, JSON_TYPE, (otlp) => Buffer.from(JSON.stringify(otlp))],
])("%s is stored whole up to %i MiB, and refused beyond", async (_name, limit, headers, encode) => {
  const { image, body } = filledTo(limit * MiB, encode);
  expect(body.length).toBe(limit * MiB);
  const tooLarge = Buffer.alloc(limit * MiB + 1, " ");
  for (const response of [
    await api.post(tooLarge, headers),
    await api.post(tooLarge, { ...headers, "content-length": String(tooLarge.length) }),
    await api.post(gzipSync(tooLarge), { ...headers, "content-encoding": "gzip" }),
  ]) {
    expect(response.status).toBe(413);
    expect(await messageOf(response)).toMatch(
      new RegExp(`${limit} MiB.*OTEL_BSP_MAX_EXPORT_BATCH_SIZE`),
    );
  }

  const gzipped = gzipSync(body, { level: 0 });
  expect((await api.post(gzipped, { ...headers, "content-encoding": "gzip" })).status).toBe(200);
  for (const location of ["TRACKING_STORE", "ARCHIVE_REPO"]) {
    const { trace_info, spans } = await api.trace();
    expect([locationOf(trace_info), spans.length]).toEqual([location, 2]);
    expect(trace_info.request_preview).toBe(`${image.slice(0, 997)}...`);
    expect(plainAttributes(spans[0].attributes)["mlflow.spanInputs"] === image).toBe(true);
    await api.archiveNow();
  }
  expect([await count("contents"), await count("content_parts"), await count("uploads")]).toEqual([
    0, 0, 0,
  ]);
  const packs = await Promise.all(
    (await objectKeys()).filter((key) => key.endsWith(".otlp")).map(readObject),
  );
  expect(gunzipSync(Buffer.concat(packs)).includes(image)).toBe(true);
});

test.each(["protobuf", "JSON"])("%s may nest 100 levels, and no more", async (name) => {
  const field = (number, bytes) => Buffer.concat([delimitedHeader(number, bytes.length), bytes]);
  const post = (levels) => {
    if (name === "JSON") {
      const value = `${'{"arrayValue":{"values":['.repeat(levels)}{}${"]}}".repeat(levels)}`;
      const body = JSON.stringify(request([span({ attributes: { deep: new Typed("HERE") } })]));
      return api.post(body.replace('"HERE"', value), JSON_TYPE);
    }
    let value = Buffer.alloc(0);
    for (let level = 0; level < levels; level++) value = field(5, field(1, value));
    const ids = [
      field(1, Buffer.from(span().traceId, "hex")),
      field(2, Buffer.from(span().spanId, "hex")),
    ];
    return api.post(
      field(1, field(2, field(2, Buffer.concat([...ids, field(9, field(2, value))])))),
      PROTOBUF,
    );
  };
  for (const levels of [101, 5000]) {
    const response = await post(levels);
    expect(response.status).toBe(400);
    expect(await messageOf(response)).toMatch(/100 levels.*AttributeValueDepthLimit/);
  }
  expect((await post(100)).status).toBe(200);
  expect(JSON.stringify(await api.trace()).split("array_value")).toHaveLength(101);
});

test("megabytes of bytes, and of escapes, come back whole through JSON", async () => {
  const attributes = {
    bytes: new Typed({ bytesValue: noise(8 * MiB) }),
    text: '\\"😀'.repeat(MiB / 2),
  };
  const otlp = request([span({ attributes })]);
  expect((await api.post(JSON.stringify(otlp), JSON_TYPE)).status).toBe(200);
  const [sent] = (await api.otlp()).resourceSpans[0].scopeSpans[0].spans;
  expect(JSON.stringify(sent.attributes) === JSON.stringify(keyValues(attributes))).toBe(true);
});

test("text that holds deeper JSON than that stays text", async () => {
  const deep = "[".repeat(50_000) + "]".repeat(50_000);
  await api.send([span({ attributes: { "input.value": deep } })]);
  expect(plainAttributes((await api.trace()).spans[0].attributes)["input.value"]).toBe(deep);
});

test("a huge resource over many traces is refused before anything is stored", async () => {
  const spans = Array.from({ length: 600 }, (_, index) => span({ trace: index + 1 }));
  const response = await api.post(
    encodeRequest(request(spans, { huge: "x".repeat(MiB) })),
    PROTOBUF,
  );
  expect([response.status, await messageOf(response)]).toEqual([
    413,
    expect.stringContaining("OTEL_RESOURCE_ATTRIBUTES"),
  ]);
  expect(await count("traces")).toBe(0);
});

test("traces with long names and many long tags fit D1's limits", async () => {
  const long = "\u0001語".repeat(5000);
  const resource = Object.fromEntries(
    Array.from({ length: 10 }, (_, index) => [`tag${index}`, long]),
  );
  const attributes = { "session.id": long, "llm.model_name": long, "input.value": long };
  const spans = Array.from({ length: 60 }, (_, index) =>
    span({ trace: index + 1, name: long, attributes }),
  );
  await api.sendRequest(request(spans, resource));
  const { traces } = await api.search();
  expect(await api.find("")).toHaveLength(60);
  expect(traces[0].tags.tag0).toBe(long.slice(0, 8000));
  expect((await api.trace()).spans[0].name).toBe(long);
  expect((await api.archiveNow()).traces).toBe(60);
});

test("one request of 20,000 tiny traces is stored and archived", async () => {
  const spans = Array.from({ length: 20_000 }, (_, index) => span({ trace: index + 1 }));
  await api.post(protobufFromJson(JSON.stringify(request(spans))), PROTOBUF);
  expect(await api.archiveNow()).toMatchObject({ traces: 20_000, spans: 20_000, more: false });
  expect((await api.trace(20_000)).spans).toHaveLength(1);
});

test("a trace larger than a pack is read in order and archived in several", async () => {
  const total = 33_000;
  let rowsRead = 0;
  const metered = apiWith({
    async watch(_queries, run) {
      const results = await run();
      for (const { meta } of results) rowsRead += meta.rows_read;
      return results;
    },
  });
  // Each is the child of the one before, and they come last first.
  const link = (id) =>
    span({
      id,
      parent: id - 1,
      attributes: { ...(id === total && chat(5, 1)), text: `${id} `.repeat(100) },
    });
  for (let last = total; last > 0; last -= 100) {
    await metered.send(Array.from({ length: 100 }, (_, index) => link(last - index)));
  }
  expect(rowsRead).toBeLessThan(20 * total);

  const before = await api.trace();
  expect(usageOf(before.trace_info).total_tokens).toBe(6);
  expect(before.spans.every(({ name }, index) => name === `span ${index + 1}`)).toBe(true);
  expect(before.spans).toHaveLength(total);
  const bytes = await api.otlpBytes();
  expect(await api.archiveNow()).toMatchObject({ packs: 2, traces: 1, spans: total });
  expect((await api.otlpBytes()).equals(bytes)).toBe(true);
  expect(
    decodeRequest(bytes).resourceSpans.flatMap((each) => each.scopeSpans[0].spans),
  ).toHaveLength(total);
});

test("a large trace is read in bounded calls, whatever happens between them", async () => {
  const make = (_, index) =>
    span({ id: index + 1, parent: index > 0 ? 1 : undefined, start: -index });
  await api.send(Array.from({ length: 9000 }, make));
  let mostRows = 0;
  async function watch(_queries, run) {
    const results = await run();
    const rows = Math.max(...results.map((result) => result.results.length));
    if (rows > 1000 && mostRows <= 1000) {
      await api.send([span({ id: 2, parent: 1, start: -1, end: 500, name: "longer" })]);
      await api.archiveNow();
    }
    mostRows = Math.max(mostRows, rows);
    return results;
  }
  const { spans } = await apiWith({ watch }).trace();
  const latestFirst = Array.from({ length: 8998 }, (_, index) => `span ${9000 - index}`);
  expect(spans.map(({ name }) => name)).toEqual(["span 1", ...latestFirst, "longer"]);
  expect(mostRows).toBeLessThan(9000);
});

test("a large write that dies leaves no trace, and its parts are swept", async () => {
  const body = encodeRequest(request([span({ attributes: { image: noise(5 * MiB) } })]));
  const watch = (_queries, run, operation) =>
    operation === "traces.write" ? Promise.reject(new Error()) : run();
  expect((await apiWith({ watch }).post(body, PROTOBUF)).status).toBe(503);
  expect(await count("traces")).toBe(0);
  const leftOver = await count("content_parts");

  expect((await api.post(body, PROTOBUF)).status).toBe(200);
  expect(await count("content_parts")).toBe(2 * leftOver);
  vi.setSystemTime(Date.now() + 2 * 3600_000);
  await runCron();
  expect([await count("content_parts"), await count("uploads")]).toEqual([leftOver, 0]);
  expect((await api.otlpBytes()).equals(body)).toBe(true);
});

test("a write whose parts were swept under it is not acknowledged", async () => {
  const body = encodeRequest(request([span({ attributes: { image: noise(2 * MiB) } })]));
  async function watch(_queries, run, operation) {
    if (operation === "traces.write") {
      vi.setSystemTime(Date.now() + 2 * 3600_000);
      await runCron();
    }
    return run();
  }
  expect((await apiWith({ watch }).post(body, PROTOBUF)).status).toBe(503);
  expect(await count("spans")).toBe(0);
});

test("large requests wait while another is held, and small ones go on", async () => {
  const ofSize = (trace) =>
    encodeRequest(request([span({ trace, attributes: { text: "x".repeat(25 * MiB) } })]));
  const events = [];
  const note = (name) => async (response) => {
    await response.arrayBuffer();
    events.push(`${name} ${response.status}`);
  };
  let waiting: Promise<unknown> | undefined;
  async function watch(_queries, run, operation) {
    if (operation !== "traces.write" || waiting) return run();
    waiting = api
      .post(gzipSync(ofSize(2)), { ...PROTOBUF, "content-encoding": "gzip" })
      .then(note("large"));
    await scheduler.wait(200);
    await api.post(encodeRequest(request([span({ trace: 3 })])), PROTOBUF).then(note("small"));
    events.push("held");
    return run();
  }
  expect((await apiWith({ watch }).post(ofSize(4), PROTOBUF)).status).toBe(200);
  await waiting;
  expect(events).toEqual(["small 200", "held", "large 200"]);
});

test("while a large request is held for long, a large write and a large read get 503", async () => {
  await api.send([span({ attributes: { image: noise(12 * MiB) } })]);
  const bomb = gzipSync(
    encodeRequest(request([span({ trace: 2, attributes: { text: "x".repeat(30 * MiB) } })])),
  );
  const statusOf = async (response) => (await response.arrayBuffer()) && response.status;
  const statuses = () =>
    Promise.all([
      api.post(bomb, { ...PROTOBUF, "content-encoding": "gzip" }).then(statusOf),
      api.fetch(`/api/v1/traces/${traceId(1)}/otlp`).then(statusOf),
    ]);
  let during: number[] | undefined;
  async function watch(_queries, run, operation) {
    if (operation === "traces.write") during ??= await statuses();
    return run();
  }
  await apiWith({ watch }).send([span({ trace: 3, attributes: { text: "y".repeat(25 * MiB) } })]);
  expect([during, await statuses()]).toEqual([
    [503, 503],
    [200, 200],
  ]);
});

test("more spans than an invocation has time for are refused before any is stored", async () => {
  const one = encodeRequest(request([span()], {}));
  const response = await api.post(Buffer.concat(Array(100_001).fill(one)), PROTOBUF);
  expect([response.status, await count("traces")]).toEqual([413, 0]);
});

test("a trace takes a bounded number of tags and of assessment bytes", async () => {
  await api.send([span()]);
  const rationale = "x".repeat(900_000);
  const add = () =>
    api.call("POST", "/api/v1/feedback", { trace_id: traceId(1), name: "n", value: 1, rationale });
  for (let index = 0; index < 9; index++) expect((await add()).status).toBe(200);
  expect((await add()).status).toBe(413);

  const link = (from) => ({
    trace_id: traceId(1),
    prompt_versions: Array.from({ length: 500 }, (_, index) => ({
      name: "p",
      version: String(from + index),
    })),
  });
  for (const from of [0, 500]) await api.ok("POST", `${TRACES}/link-prompts`, link(from));
  const { status, body } = await api.call("PATCH", `${TRACES}/${traceId(1)}/tags`, {
    key: "k",
    value: "v",
  });
  expect([status, body.message]).toEqual([400, expect.stringContaining("1000")]);
});

test("a large trace takes six calls, whichever IDs its spans have", async () => {
  const edges = ["3f", "7f", "bf", "ff"].map((byte) => byte.padEnd(16, "f"));
  edges.push(...["40", "80", "c0"].map((byte) => byte.padEnd(16, "0")));
  const spans = Array.from({ length: 12_000 }, (_, index) => {
    const scattered = (index * 2654435761) % 2 ** 32;
    const spanId = edges[index] ?? `${scattered.toString(16).padStart(8, "0")}00000001`;
    return span({ id: index + 1, spanId });
  });
  for (const at of [0, 4000, 8000]) await api.send(spans.slice(at, at + 4000));
  // The first read also brings the totals up to date.
  await api.trace();
  const { calls } = await metered(async (counted) => {
    const names = (await counted.trace()).spans.map(({ name }) => name);
    expect(names).toEqual(spans.map(({ name }) => name));
  });
  expect(calls).toBe(6);
});
