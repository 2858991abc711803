/** @module-tag long */
import { expect, test } from "vitest";
import { mlflowId, traceFile } from "../support/client.ts";
import { CARD, EXAMPLE, HARMLESS, LEAK, TEXTS } from "../support/secrets.ts";
import {
  chat,
  costOf,
  keyValues,
  plainAttributes,
  request,
  span,
  spanId,
  Typed,
  traceId,
  usageOf,
} from "../support/spans.ts";
import { api } from "./harness.ts";
import { storedText } from "./stored-text.ts";

const ATTACHMENT = traceFile("attachments/0b8f6c1e-4d0a-4c55-9a57-3c6f4f1f2a10");

async function attach(body) {
  expect((await api.fetch(ATTACHMENT, { method: "PUT", body })).status).toBe(200);
  return Buffer.from(await (await api.fetch(ATTACHMENT)).arrayBuffer());
}

/** The attributes of a span as they are stored under these rules, in the form of `keyValues`. */
async function storedUnder(redact, attributes) {
  await api.setPolicy({ redact });
  await api.send([span({ attributes })]);
  return (await api.otlp()).resourceSpans[0].scopeSpans[0].spans[0].attributes;
}

/** Sends a text by each way in, in each place that holds text. */
async function sendEverywhere(text) {
  const attributes = keyValues({ note: text });
  const evaluation = keyValues({
    "gen_ai.evaluation.name": "tone",
    "gen_ai.evaluation.explanation": text,
  });
  const own = span({
    name: text,
    traceState: text,
    attributes: { "input.value": text, "user.id": text, [text]: [{ nested: text }] },
    status: { code: 2, message: text },
    events: [{ name: text, attributes }],
    links: [{ traceId: traceId(9), spanId: spanId(9), attributes }],
  });
  await api.sendRequest(request([own], { note: text }));
  const logRecords = [
    { eventName: "gen_ai.evaluation.result", traceId: traceId(1), attributes: evaluation },
  ];
  await api.ok("POST", "/v1/logs", { resourceLogs: [{ scopeLogs: [{ logRecords }] }] });
  const uploaded = { "mlflow.traceRequestId": mlflowId(1), "mlflow.spanInputs": text };
  await api.ok("PUT", traceFile("traces.json"), {
    spans: [{ span_id: spanId(2), parent_span_id: spanId(1), name: "up", attributes: uploaded }],
  });
  await api.start({
    request_preview: text,
    client_request_id: text,
    tags: { stated: text },
    trace_metadata: { note: text },
  });
  await api.tag("edited", text);
  await api.assess({ feedback: { value: text }, rationale: text, metadata: { note: text } });
  return (await attach(text)).toString();
}

test.each(TEXTS)(
  "the secret in %j is nowhere in the database or the bucket",
  async (sent, kept) => {
    await api.setPolicy({ redact: EXAMPLE, keep_attachments: true });
    const attachment = await sendEverywhere(sent);
    expect((await storedText()).match(LEAK)?.[0]).toBeUndefined();
    expect(attachment).toBe(kept);
  },
);

test("text without secrets is stored as it was sent", async () => {
  expect(await storedUnder(EXAMPLE, { HARMLESS })).toEqual(keyValues({ HARMLESS }));
});

test("a text that was found harmless clears no other, and is searched again where it is cut", async () => {
  // These two have the same length, middle and end, by which harmless texts are remembered.
  const [harmless, secret] = ["ana at example.com wrote", "ana.li@example.com wrote"];
  const start = "my key is sk-abcdef";
  const stored = await storedUnder(
    { presets: ["emails", "api_keys"] },
    { harmless, secret, start, cut: `["${start}` },
  );
  expect(stored).toEqual(
    keyValues({ harmless, secret: "[REDACTED] wrote", start, cut: '["my key is [REDACTED]' }),
  );
});

test("numbers, flattened keys and pairs are redacted in typed attributes", async () => {
  const gone = "[REDACTED]";
  const cases = {
    double: [new Typed({ doubleValue: Number(CARD) }), gone],
    integer: [BigInt(CARD), gone],
    text: [`${CARD}.0`, gone],
    score: [0.1234567890123456, 0.1234567890123456],
    "db.pin": [1234, gone],
    "pin.0": ["1234", gone],
    "mlflow.traceTag.pin": ["1234", gone],
    "h.0.value": ["1234", gone],
    "h.0.name": ["pin", "pin"],
    "h.1.value": ["1234", "1234"],
    spin: [1234, 1234],
    args: [
      ["--pin", "1234", "x"],
      ["--pin", gone, "x"],
    ],
    headers: [[["pin", "1234"]], [["pin", gone]]],
    variable: [
      { value: "1234", name: "PIN" },
      { value: gone, name: "PIN" },
    ],
  };
  const column = (index) =>
    Object.fromEntries(Object.entries(cases).map(([key, pair]) => [key, pair[index]]));
  expect(await storedUnder({ ...EXAMPLE, keys: ["pin"] }, column(0))).toEqual(keyValues(column(1)));
});

test.each([
  [{ patterns: ["ACCT-\\d+"] }, "acct-12 and Acct%2D34", "█ and █"],
  [{ patterns: ["(?-i)ACCT-\\d+"] }, "acct-12 ACCT-12", "acct-12 █"],
  [{ patterns: ["\\d{4} \\d{4}"] }, "n=1234+5678&m=1234%205678", "n=█&m=█"],
  [{ patterns: ["^\\d{9}$"] }, 'Bad: {"a": "123456789", "b": "c', 'Bad: {"a": "█", "b": "c'],
  [{ patterns: ['"ssn": "\\d+"'] }, '{"ssn": "123", "b": "4"}', '{"ssn": "█", "b": "4"}'],
  [{ patterns: ["id=\\S+"] }, '["id=1","b"]', '["█","b"]'],
  [{ patterns: ["\\Qa.b\\E-[[:digit:]]{9}"] }, '["x a.b-1234', '["x █'],
  [{ keys: ["card number"] }, "Your card number: 12\nBye", "Your card number: █\nBye"],
  [{ keys: ["密码"] }, "好 密码：12\n好", "好 密码：█\n好"],
])("under %j, %j is redacted", async (redact, text, kept) => {
  expect(await storedUnder(redact, { text })).toEqual(
    keyValues({ text: kept.replaceAll("█", "[REDACTED]") }),
  );
});

test("broad rules spare token counts, costs, IDs and times, and nothing hides under their keys", async () => {
  const redact = { keys: ["*token*", "*id", "max_tokens"], patterns: ["\\d{4,}"] };
  const figures = {
    ...chat(12_000, 3000),
    "mlflow.traceRequestId": JSON.stringify(mlflowId(1)),
    "mlflow.chat.tokenUsage": '{"input_tokens": 12000, "output_tokens": 3000}',
    "mlflow.llm.cost": { total_cost: 1234.5 },
    "mlflow.spanStartTimeNs": 1_769_904_000_000_000_001n,
    "output.value": '{"usage": {"prompt_tokens_details": {"cached_tokens": 2048}}}',
  };
  const secrets = {
    access_token: 123_456,
    max_tokens: 5,
    input_tokens: "hunter2",
    "llm.token_usage": { key: "hunter2" },
    created_at: BigInt(CARD),
  };
  const gone = Object.fromEntries(Object.keys(secrets).map((key) => [key, "[REDACTED]"]));
  expect(await storedUnder(redact, { ...figures, ...secrets })).toEqual(
    keyValues({ ...figures, ...gone }),
  );
  const info = await api.start({ trace_metadata: { "mlflow.sourceRun": traceId(7) } });
  expect([
    usageOf(info).total_tokens,
    costOf(info).total_cost,
    info.trace_metadata["mlflow.sourceRun"],
  ]).toEqual([15_000, 1234.5, traceId(7)]);
});

test("a named key's value is removed before it is moved to another key", async () => {
  const keys = ["gen_ai.conversation.id", "mlflow.trace.user"];
  await api.setPolicy({ metadata_only: true, redact: { keys } });
  await api.send([span({ attributes: { ...chat(1, 2), "gen_ai.conversation.id": "hunter2" } })]);
  await api.start({ trace_metadata: { "mlflow.trace.user": "hunter2" } });
  expect(plainAttributes((await api.trace()).spans[0].attributes)["session.id"]).toBe("[REDACTED]");
  expect((await storedText()).match(LEAK)?.[0]).toBeUndefined();
});

test("an assessment whose value is a secret number stays JSON", async () => {
  await api.setPolicy({ redact: EXAMPLE });
  expect((await api.assess({ feedback: { value: Number(CARD) } })).feedback.value).toBe(
    "[REDACTED]",
  );
});

test("a kept attachment that is text but not UTF-8 goes whole if it shows a secret", async () => {
  await api.setPolicy({ redact: EXAMPLE, keep_attachments: true });
  await api.send([span()]);
  for (const [start, encoding] of [
    ["é", "latin1"],
    ["\ufeff", "utf16le"],
    ["", "utf16le"],
  ]) {
    const harmless = Buffer.from(`${start}a: b`, encoding);
    expect(await attach(harmless)).toEqual(harmless);
    expect(String(await attach(Buffer.from(`${start}password: b`, encoding)))).toBe("[REDACTED]");
  }
  const image = Buffer.from("\x89PNG\x01\x02 a@b.cd", "latin1");
  expect(await attach(image)).toEqual(image);
});
