import { expect, test } from "vitest";
import { app } from "../../src/routes/app.ts";
import { mlflowId, TRACES } from "../support/client.ts";
import { span, spanId, traceId } from "../support/spans.ts";
import { api, count } from "./harness.ts";

const FEEDBACK = "/api/v1/feedback";
const thumb = { trace_id: traceId(0xabc), name: "thumb", value: true };

test("feedback takes either form of ID, alone or in a list, before or after its trace", async () => {
  const { feedback } = await api.ok("POST", FEEDBACK, thumb);
  await api.send([span({ trace: 0xabc })]);
  await api.ok("POST", FEEDBACK, [
    { ...thumb, trace_id: mlflowId(0xabc), value: 0, span_id: spanId(1), rationale: null },
    {
      ...thumb,
      trace_id: ` ${traceId(0xabc).toUpperCase()}\n`,
      value: "good",
      source_type: "code",
    },
  ]);
  expect((await api.info(0xabc)).assessments).toMatchObject([
    {
      assessment_id: feedback[0].id,
      assessment_name: "thumb",
      feedback: { value: true },
      source: { source_type: "HUMAN" },
    },
    { feedback: { value: 0 }, span_id: spanId(1) },
    { feedback: { value: "good" }, source: { source_type: "CODE" } },
  ]);
});

test("an ID makes a retry safe, and cannot be used to change what it named", async () => {
  const batch = [
    { ...thumb, id: "vote-1" },
    { ...thumb, id: "vote-2" },
  ];
  expect(await api.ok("POST", FEEDBACK, batch)).toEqual(await api.ok("POST", FEEDBACK, batch));
  const changed = await api.call("POST", FEEDBACK, { ...batch[0], value: false });
  expect([changed.status, changed.body.message]).toEqual([400, expect.stringContaining("vote-1")]);
  expect(await count("assessments")).toBe(2);
});

test("a value's numbers keep their types", async () => {
  const value = '{"whole":1.0,"count":1,"large":1152921504606846977,"none":null}';
  await api.send([span()]);
  const body = `{"trace_id": "${traceId(1)}", "name": "n", "value": ${value}}`;
  expect((await api.fetch(FEEDBACK, { method: "POST", body })).status).toBe(200);
  expect(await (await api.fetch(`${TRACES}/${mlflowId(1)}`)).text()).toContain(`"value":${value}`);
});

test.each([
  [{ ...thumb, trace_id: "abc" }, /trace_id: expected 32 hex digits/],
  [{ ...thumb, trace_id: "0".repeat(32) }, /outside any trace/],
  [{ ...thumb, value: undefined }, /value/],
  [{ ...thumb, coment: "typo" }, /coment/],
  [[thumb, { ...thumb, name: " " }], /1\.name/],
  [Array(1001).fill(thumb), /1000/],
])("bad feedback is refused whole, with the cause", async (body, message) => {
  const reply = await api.call("POST", FEEDBACK, body);
  expect([reply.status, reply.body.message]).toEqual([400, expect.stringMatching(message)]);
  expect(await count("assessments")).toBe(0);
});

test("the OpenAPI document has every route under /api/v1, and what its validator needs", async () => {
  const { paths } = await api.ok("GET", "/api/v1/openapi.json");
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map(
      (method) => `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ":$1")}`,
    ),
  );
  const served = app.routes.filter(({ path }) => path.startsWith("/api/v1"));
  expect(described.sort()).toEqual(served.map(({ method, path }) => `${method} ${path}`).sort());
  const [one, many] = paths[FEEDBACK].post.requestBody.content["application/json"].schema.anyOf;
  expect([one.required, one.properties.name.maxLength, many.maxItems]).toEqual([
    ["trace_id", "name", "value"],
    250,
    1000,
  ]);
});

test("the OpenAPI document gives each endpoint a summary, and says which keys may call it", async () => {
  const { paths } = await api.ok("GET", "/api/v1/openapi.json");
  const operations = Object.values(paths).flatMap(Object.values);
  expect(operations.filter(({ summary }) => !summary)).toEqual([]);
  expect([paths[FEEDBACK].post.description, paths["/api/v1/keys"].get.description]).toEqual([
    "This needs a key with the scope ingest or feedback.",
    "This needs a key with the scope admin, for all experiments.",
  ]);
});
