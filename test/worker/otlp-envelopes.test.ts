import { expect, test } from "vitest";
import { JSON_TYPE, PROTOBUF } from "../support/client.ts";
import { withOldNames, withScopesAt } from "../support/old-otlp.ts";
import { decode, encodeRequest } from "../support/proto.ts";
import { request, span } from "../support/spans.ts";
import { api } from "./harness.ts";

const one = (trace) => request([span({ trace, attributes: { a: 1 } })]);
const text = (trace) => JSON.stringify(one(trace));
const textOf = async (response) => Buffer.from(await response.arrayBuffer()).toString();

test.each([
  ["the old names", JSON_TYPE, withOldNames(one(1))],
  [
    "the old names in snake_case",
    JSON_TYPE,
    withOldNames(one(1))
      .replace("nLibrarySpans", "n_library_spans")
      .replace("nLibrary", "n_library"),
  ],
  ["the old field number", PROTOBUF, withScopesAt(1000, one(1))],
])("spans under %s are stored as today's", async (_name, headers, body) => {
  const response = await api.post(body, headers);
  expect([response.status, await textOf(response)]).toEqual([
    200,
    headers === PROTOBUF ? "" : "{}",
  ]);
  expect(await api.otlp(1)).toEqual(JSON.parse(text(1)));
});

const lost = [span({ trace: 2 })];

test.each([
  ["another format in a list", `[${text(1)}, ${JSON.stringify({ data: lost })}]`],
  ["a bare span on a line", `${JSON.stringify(lost[0])}\n${text(1)}`],
  ["logs in a list", `[{"resourceLogs": [{}]}, ${text(1)}]`],
  ["a text in a list", `["spans", ${text(1)}]`],
  ["a list in a list", `[[${text(2)}], ${text(1)}]`],
  ["a span in place of a resource", text(1).replace("[", `[${JSON.stringify(lost[0])},`)],
  [
    "spans without their scope",
    text(1).replace("[", `[${JSON.stringify({ resource: {}, scopeSpans: [], spans: lost })},`),
  ],
  [
    "spans under a wrong name",
    text(1).replace('"scopeSpans":[', `$&${JSON.stringify({ scope: {}, Spans: lost })},`),
  ],
])("JSON with %s reports a rejection, and stores the rest", async (_name, body) => {
  const response = await api.post(body, JSON_TYPE);
  expect([response.status, await response.json()]).toMatchObject([
    200,
    { partialSuccess: { rejectedSpans: "1" } },
  ]);
  expect(await api.find("")).toEqual([1]);
});

test("protobuf with spans under an unknown number says so too", async () => {
  const body = Buffer.concat([withScopesAt(9, one(2)), encodeRequest(one(1))]);
  const reply = decode("Response", await (await api.post(body, PROTOBUF)).arrayBuffer());
  expect(reply.partialSuccess.rejectedSpans).toBe("1");
  expect(await api.find("")).toEqual([1]);

  const other = await api.post(Buffer.from("1203616263", "hex"), PROTOBUF);
  expect([other.status, await textOf(other)]).toEqual([400, expect.stringContaining("not OTLP")]);
});

test("unknown fields beside the spans, and empty envelopes, are no rejection", async () => {
  const body = text(1)
    .replaceAll(/"(?:resourceSpans|scopeSpans|spans)":/g, '"future": [{"a": 1}], $&')
    .replace('"resourceSpans":[', '$&{}, {"resource": {}, "future": 1},');
  expect(await (await api.post(`[null, {}, ${body}]`, JSON_TYPE)).json()).toEqual({});
  expect(await api.find("")).toEqual([1]);
});
