import fc from "fast-check";
import { expect, test } from "vitest";
import { flatten } from "../support/proto.ts";
import { SAMPLES, translationIn } from "../support/samples.ts";
import { keyValues, plainAttributes, request, span } from "../support/spans.ts";
import { api, emptyStorage, rows } from "./harness.ts";

const translate = async () =>
  translationIn(plainAttributes((await api.trace()).spans[0].attributes));

test.each(SAMPLES)("$name", async ({ attributes, events, expected }) => {
  await api.send([span({ attributes, events })]);
  const dollars = expected.dollars && expect.closeTo(expected.dollars, 12);
  expect(await translate()).toEqual({ ...expected, dollars });
  const { type = null, model = null, provider = null } = expected;
  expect(await rows("SELECT type, model, provider FROM spans")).toEqual([
    { type, model, provider },
  ]);
});

test("no schema overwrites what the sender set", async () => {
  const own = {
    "mlflow.spanType": "EVIDENCE",
    "mlflow.spanInputs": "in",
    "mlflow.spanOutputs": "out",
    "mlflow.message.format": "mine",
    "mlflow.chat.tools": ["mine"],
    "mlflow.chat.tokenUsage": { input_tokens: 1 },
    "mlflow.llm.model": "mine",
    "mlflow.llm.provider": "me",
    "mlflow.llm.cost": { total_cost: 2 },
    "mlflow.spanLogLevel": 30,
    "service.name": "mine",
  };
  await api.send(
    SAMPLES.map(({ attributes, events }, index) =>
      span({ id: index + 1, attributes: { ...attributes, ...own }, events }),
    ),
  );
  for (const { attributes } of (await api.trace()).spans)
    expect(plainAttributes(attributes)).toMatchObject(own);
});

test("no value under any schema's keys fails a span or changes it", async () => {
  const words =
    "role content parts text type id model usage input output total prompt_tokens input_tokens message".split(
      " ",
    );
  const { anything } = fc.letrec((tie) => ({
    anything: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(
        null,
        true,
        "",
        "null",
        '{"cut": ["off',
        "user",
        -1,
        0,
        7,
        1e15,
        0.5,
        2n ** 63n - 1n,
      ),
      fc.string({ unit: "binary" }),
      fc.json({ maxDepth: 2 }),
      fc.array(tie("anything"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...words), tie("anything"), {
        maxKeys: 4,
        noNullPrototype: true,
      }),
    ),
  }));
  const spoil = (attributes, values) =>
    Object.fromEntries(
      Object.entries(attributes).flatMap(([key, value]) => {
        const { how, odd } = values.next().value;
        // The last makes a key both a leaf and a branch of a flattened list.
        return [
          [[key, value]],
          [[key, odd]],
          [
            [key, value],
            [key.replace(/\.\w+$/, ""), odd],
          ],
        ][how];
      }),
    );
  const property = fc.asyncProperty(
    fc.infiniteStream(fc.record({ how: fc.nat(2), odd: anything })),
    async (values) => {
      await emptyStorage();
      // Each is a root, so each gives a trace its previews.
      const spans = SAMPLES.map(({ attributes, events }, index) =>
        span({
          trace: index + 1,
          attributes: spoil(attributes, values),
          events: events?.map(({ name, attributes: own }) => ({
            name,
            attributes: keyValues(
              Object.fromEntries(own.map(({ key }) => [key, values.next().value.odd])),
            ),
          })),
        }),
      );
      await api.send(spans);
      for (const [index, sent] of spans.entries()) {
        expect((await api.trace(index + 1)).spans).toHaveLength(1);
        expect(flatten(await api.otlp(index + 1))).toEqual(flatten(request([sent])));
      }
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 25 });
});

test("every span shows its service, scope and kind", async () => {
  const otlp = request([span({ kind: 3 })], { "service.name": "shop" });
  otlp.resourceSpans[0].scopeSpans[0].scope = { name: "library", version: "1.2" };
  await api.sendRequest(otlp);
  expect(plainAttributes((await api.trace()).spans[0].attributes)).toMatchObject({
    "service.name": "shop",
    "otel.scope.name": "library",
    "otel.scope.version": "1.2",
    "span.kind": "CLIENT",
  });
});

test.each([
  ["session.id", "user.id"],
  ["langfuse.session.id", "langfuse.user.id"],
  ["traceloop.association.properties.session_id", "traceloop.association.properties.user_id"],
  ["lmnr.association.properties.session_id", "lmnr.association.properties.user_id"],
  ["gcp.vertex.agent.session_id", "user.id"],
  ["spring.ai.chat.client.conversation.id", "user.id"],
  ["voltagent.conversation_id", "user.id"],
])("%s and %s on any span name the session and the user", async (session, user) => {
  await api.send([span(), span({ id: 2, parent: 1, attributes: { [session]: "s", [user]: "u" } })]);
  expect((await api.info()).trace_metadata).toMatchObject({
    "mlflow.trace.session": "s",
    "mlflow.trace.user": "u",
  });
});

test.each([
  ["Gemini CLI call", "Hi", "Hel"],
  ["Vercel AI call", "Hi", "5"],
  ["Traceloop call", "Hi", expect.stringContaining("call_1")],
  ["OpenInference flattened", "And this?", expect.stringContaining("call_1")],
])("the previews of %s are its messages", async (name, ...previews) => {
  await api.send([span({ attributes: SAMPLES.find((sample) => sample.name === name).attributes })]);
  const { request_preview, response_preview } = await api.info();
  expect([request_preview, response_preview]).toEqual(previews);
});
