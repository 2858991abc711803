import fc from "fast-check";
import { expect, test } from "vitest";
import { JSON_TYPE, PROTOBUF } from "../support/client.ts";
import { decodeRequest, encodeRequest, flatten } from "../support/proto.ts";
import { plainAttributes, request, span, spanId, Typed, traceId } from "../support/spans.ts";
import { api, count, emptyStorage } from "./harness.ts";

async function postJson(text) {
  const response = await api.post(text, JSON_TYPE);
  return { status: response.status, body: await response.json() };
}

const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.string({ unit: "binary", minLength: 70 }),
  fc.json(),
);
const uint32 = fc.integer({ min: 0, max: 2 ** 32 - 1 });
const time = fc.bigInt(0n, 2n ** 64n - 1n).map(String);
const { attributes } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.record({ stringValue: text }),
    fc.record({ boolValue: fc.boolean() }),
    fc.record({ intValue: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String) }),
    fc.record({ doubleValue: fc.double().map((n) => (Number.isFinite(n) ? n + 0 : String(n))) }),
    fc.record({
      bytesValue: fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64")),
    }),
    fc.constant({}),
    fc.record({ arrayValue: fc.record({ values: fc.array(tie("value"), { maxLength: 3 }) }) }),
    fc.record({ kvlistValue: fc.record({ values: tie("attributes") }) }),
  ),
  attributes: fc.array(
    fc.record({
      // Keys that translation reads, so that it meets every kind of value.
      key: fc.oneof(
        text,
        fc.constantFrom(
          ...`__proto__ input.value output.value session.id user.id llm.model_name llm.provider
           llm.token_count.prompt llm.token_count.prompt_details.cache_read llm.cost.total
           gen_ai.operation.name mlflow.spanType mlflow.chat.tokenUsage mlflow.llm.cost
           mlflow.traceTag.a`.split(/\s+/),
        ),
      ),
      value: tie("value"),
    }),
    { maxLength: 5 },
  ),
}));
const described = { attributes, droppedAttributesCount: uint32 };
const anySpan = fc.record({
  name: text,
  traceState: text,
  parentSpanId: fc.constantFrom("", spanId(1), spanId(99)),
  kind: fc.integer({ min: -1, max: 6 }),
  flags: uint32,
  startTimeUnixNano: time,
  endTimeUnixNano: time,
  status: fc.record({ code: fc.nat(3), message: text }),
  events: fc.array(fc.record({ name: text, timeUnixNano: time, ...described }), { maxLength: 2 }),
  links: fc.array(
    fc.record({
      traceId: fc.constant(traceId(9)),
      spanId: fc.constant(spanId(9)),
      flags: uint32,
      ...described,
    }),
    { maxLength: 2 },
  ),
  ...described,
});
const some = (item) => fc.array(item, { minLength: 1, maxLength: 2 });
const anyRequest = some(
  fc.record({
    resource: fc.record(described),
    schemaUrl: text,
    scopeSpans: some(
      fc.record({
        scope: fc.record({ name: text, version: text, ...described }),
        schemaUrl: text,
        spans: some(anySpan),
      }),
    ),
  }),
).map((resourceSpans) => {
  const otlp = JSON.parse(JSON.stringify({ resourceSpans }));
  const spans = otlp.resourceSpans.flatMap((each) => each.scopeSpans).flatMap((each) => each.spans);
  for (const [index, each] of spans.entries()) {
    Object.assign(each, { traceId: traceId(1), spanId: spanId(index + 1) });
  }
  return otlp;
});

test("any request reads back as it was sent, from and to either encoding", async () => {
  const property = fc.asyncProperty(anyRequest, async (otlp) => {
    const shapes = [];
    for (const [body, headers] of [
      [encodeRequest(otlp), PROTOBUF],
      [JSON.stringify(otlp), JSON_TYPE],
    ]) {
      await emptyStorage();
      expect((await api.post(body, headers)).status).toBe(200);
      expect(flatten(await api.otlp())).toEqual(flatten(otlp));
      expect(flatten(decodeRequest(await api.otlpBytes()))).toEqual(flatten(otlp));
      shapes.push(await api.trace());
    }
    expect(shapes[1]).toEqual(shapes[0]);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a damaged body is stored and readable, or refused with 400", async () => {
  const otlp = request([
    span({ attributes: { "input.value": '{"a":[1]}', n: [1.5, { b: true }] } }),
  ]);
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(fc.boolean(), damage, async (isJson, changes) => {
    const body = isJson ? Buffer.from(JSON.stringify(otlp)) : encodeRequest(otlp);
    for (const [at, byte] of changes) body[at % body.length] = byte;
    expect([200, 400]).toContain((await api.post(body, isJson ? JSON_TYPE : PROTOBUF)).status);
  });
  await fc.assert(property, { seed: 2, numRuns: 400 });
  const { traces } = await api.search();
  expect(traces.length).toBeGreaterThan(1);
  for (const { trace_id } of traces) {
    expect((await api.trace(trace_id.slice(3))).spans).not.toEqual([]);
    expect((await api.otlp(trace_id.slice(3))).resourceSpans).not.toEqual([]);
  }
});

const CLEAN = request([
  span({
    traceId: "5b8efff798038103d269b633813fc60c",
    spanId: "eee19b7ec3c1b174",
    kind: 2,
    status: { code: 2 },
    attributes: { big: 2n ** 60n + 1n, text: "naïve 日本語" },
    links: [{ traceId: "5b8efff798038103d269b633813fc60c", spanId: "eee19b7ec3c1b174" }],
  }),
]);
const cleanText = JSON.stringify(CLEAN, null, 2);
const inBase64 = (form) =>
  cleanText.replace(/(?<=Id": ")\w+/g, (hex) => Buffer.from(hex, "hex").toString(form));

test.each([
  ["upper-case IDs", cleanText.replace(/(?<=Id": ")\w+/g, (hex) => hex.toUpperCase())],
  ["base64 IDs", inBase64("base64")],
  ["URL-safe base64 IDs without padding", inBase64("base64url")],
  [
    "enum names",
    cleanText
      .replace('"kind": 2', '"kind": "SPAN_KIND_SERVER"')
      .replace('"code": 2', '"code": "STATUS_CODE_ERROR"'),
  ],
  [
    "snake_case",
    cleanText.replace(/"\w+":/g, (key) => key.replace(/[A-Z]/g, (c) => `_${c.toLowerCase()}`)),
  ],
  ["bare 64-bit numbers", cleanText.replace(/"(\d{19})"/g, "$1")],
  ["numbers with exponents", cleanText.replace(/"(\d)(\d{18})"/g, "$1.$2e18")],
  [
    "unknown fields and nulls",
    cleanText.replace('"kind"', '"x": {"y": [1, "\\""]}, "events": null, "kind"'),
  ],
  ["escaped letters", cleanText.replace("ï", "\\u00ef")],
  ["a byte-order mark and CRLF", `\ufeff${cleanText.replaceAll("\n", "\r\n")}\r\n`],
  ["an array of requests", `[{}, ${cleanText}]`],
  ["a request on each line", `{}\n${JSON.stringify(CLEAN)}\n`],
])("JSON with %s gives the same span", async (_name, body) => {
  expect(body).not.toBe(cleanText);
  expect(await postJson(body)).toEqual({ status: 200, body: {} });
  expect(flatten(await api.otlp("5b8efff798038103d269b633813fc60c"))).toEqual(flatten(CLEAN));
});

test.each([
  ['{"intValue": 25}', { intValue: "25" }],
  ['{"intValue": 1.5}', { doubleValue: 1.5 }],
  ['{"intValue": 1e21}', { doubleValue: 1e21 }],
  ['{"intValue": "many"}', { stringValue: "many" }],
  ['{"intValue": 18446744073709551615}', { stringValue: "18446744073709551615" }],
  ['{"doubleValue": "2.5"}', { doubleValue: 2.5 }],
  ['{"doubleValue": NaN}', { doubleValue: "NaN" }],
  ['{"doubleValue": null}', {}],
  ['{"stringValue": 7}', { intValue: "7" }],
  ['{"stringValue": "\\ud83d"}', { stringValue: "\ufffd" }],
  ['{"stringValue": [true]}', { arrayValue: { values: [{ boolValue: true }] } }],
  ['{"arrayValue": [1]}', { arrayValue: { values: [{ intValue: "1" }] } }],
  [
    '{"arrayValue": {"values": [null, "a"]}}',
    { arrayValue: { values: [{}, { stringValue: "a" }] } },
  ],
  ['"bare"', { stringValue: "bare" }],
])("the odd attribute %s is kept", async (written, stored) => {
  const body = JSON.stringify(request([span({ attributes: { odd: new Typed("HERE") } })]));
  expect(await postJson(body.replace('"HERE"', written))).toEqual({ status: 200, body: {} });
  const [sent] = (await api.otlp()).resourceSpans[0].scopeSpans[0].spans;
  expect(sent.attributes).toEqual([{ key: "odd", value: stored }]);
});

test.each([
  ["a syntax error", '{\n"resourceSpans": [,]}', /line 2, column 19, in resourceSpans/],
  [
    "a time that is no number",
    cleanText.replace(/"\d{19}"/, '"today"'),
    /spans\.startTimeUnixNano/,
  ],
  ["a bare value", "42", /expected '\{'/],
  ["another format", '{"data": [{"traceID": "1"}]}', /no resourceSpans/],
  ["UTF-16", Buffer.from(`\ufeff${cleanText}`, "utf16le"), /not UTF-8/],
  ["Latin-1", Buffer.from(cleanText.replace("日本語", ""), "latin1"), /not UTF-8/],
])("JSON with %s is refused with the cause", async (_name, body, message) => {
  expect(await postJson(body)).toMatchObject({
    status: 400,
    body: { message: expect.stringMatching(message) },
  });
  expect(await count("spans")).toBe(0);
});

test("values keep their types in MLflow's shape, where JSON text is unwrapped", async () => {
  const json = '{"2": 1.0, "1": 1152921504606846977, "__proto__": [NaN, null]}';
  await api.send([
    span({ attributes: { json, number: "1", broken: '{"a": ', quoted: '"hi"', bom: "\ufeffx" } }),
  ]);
  const [{ attributes, start_time_unix_nano }] = (await api.trace()).spans;
  expect(start_time_unix_nano).toBe("1769904000001000001");
  expect(attributes[0].value.kvlist_value.values).toEqual([
    { key: "2", value: { double_value: 1 } },
    { key: "1", value: { int_value: "1152921504606846977" } },
    { key: "__proto__", value: { array_value: { values: [{ double_value: "NaN" }, {}] } } },
  ]);
  expect(plainAttributes(attributes)).toMatchObject({
    number: "1",
    broken: '{"a": ',
    quoted: "hi",
    bom: "\ufeffx",
  });
  expect(JSON.stringify(await api.otlp())).toContain(JSON.stringify({ stringValue: json }));
});
