import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { chat, costOf, plainAttributes, span, spanId, traceId, usageOf } from "../support/spans.ts";
import { api, apiWith } from "./harness.ts";

const PRICES = "/api/v1/prices";
const claude = (input, output) => chat(input, output, "claude-sonnet-4-5");
const langfuse = (details) => ({ "langfuse.observation.usage_details": JSON.stringify(details) });

let nextTrace = 100;

async function infoOf(attributes, rest = {}) {
  const trace = nextTrace++;
  await api.send([span({ trace, attributes, ...rest })]);
  return api.info(trace);
}
const tokens = async (attributes) => usageOf(await infoOf(attributes));
const dollars = async (attributes, rest) => costOf(await infoOf(attributes, rest))?.total_cost;

const CACHE_READ_KEYS = [
  "llm.token_count.prompt_details.cache_read",
  "gen_ai.usage.cache_read.input_tokens",
  "gen_ai.usage.cache_read_input_tokens",
  "gen_ai.usage.cache_read_tokens",
  "gen_ai.usage.cached_input_tokens",
  "gen_ai.usage.input_cached_tokens",
  "ai.usage.cachedInputTokens",
];

test.each([...CACHE_READ_KEYS.map((key) => [[key]]), [CACHE_READ_KEYS]])(
  "cache reads under %j count once",
  async (keys) => {
    const info = await infoOf({
      ...claude(1000, 0),
      ...Object.fromEntries(keys.map((key) => [key, 900])),
    });
    expect(usageOf(info)).toEqual({
      input_tokens: 1000,
      output_tokens: 0,
      total_tokens: 1000,
      cache_read_input_tokens: 900,
    });
    expect(costOf(info).total_cost).toBeCloseTo((100 * 3 + 900 * 0.3) / 1e6, 12);
  },
);

test.each([
  "gen_ai.usage.cache_write.input_tokens",
  "gen_ai.usage.cache_creation.input_tokens",
  "gen_ai.usage.cache_creation_input_tokens",
  "gen_ai.usage.input_tokens.cache_write",
  "llm.token_count.prompt_details.cache_write",
  "ai.usage.inputTokenDetails.cacheWriteTokens",
])("cache writes under %s count, and those for an hour cost more", async (key) => {
  const hour = { "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 40 };
  expect(await dollars({ ...claude(100, 0), [key]: 60, ...hour })).toBeCloseTo(
    (40 * 3 + 20 * 3.75 + 40 * 6) / 1e6,
    12,
  );
});

test.each([
  "gen_ai.usage.reasoning.output_tokens",
  "gen_ai.usage.reasoning_tokens",
  "gen_ai.usage.details.reasoning_tokens",
  "llm.token_count.completion_details.reasoning",
  "llm.usage.reasoning_tokens",
  "ai.usage.reasoningTokens",
])("reasoning under %s is part of the output", async (key) => {
  expect(await tokens({ ...chat(10, 50), [key]: 30 })).toEqual({
    input_tokens: 10,
    output_tokens: 50,
    total_tokens: 60,
    reasoning_tokens: 30,
  });
});

test.each([
  [
    "a total shows the cache left out",
    { ...chat(2000, 9), "gen_ai.usage.cache_read_tokens": 900, "gen_ai.usage.total_tokens": 2909 },
    2900,
    9,
  ],
  [
    "a total shows reasoning left out",
    { ...chat(10, 50), "gen_ai.usage.reasoning_tokens": 30, "llm.usage.total_tokens": 90 },
    10,
    80,
  ],
  [
    "reasoning is larger than the output",
    { ...chat(10, 5), "gen_ai.usage.reasoning_tokens": 30 },
    10,
    35,
  ],
  [
    "another convention has other numbers",
    { ...chat(9000, 9), "gen_ai.usage.cache_read_tokens": 8000, "llm.token_count.prompt": 5 },
    5,
    0,
  ],
  [
    "Langfuse's buckets are apart",
    langfuse({ input: 1000, input_cached_tokens: 900, output: 5, output_reasoning_tokens: 2 }),
    1900,
    7,
  ],
  [
    "Langfuse's buckets overlap",
    langfuse({ input: 1000, input_cached_tokens: 900, output: 5, total: 1005 }),
    1000,
    5,
  ],
  [
    "Langfuse passes OpenAI's usage on",
    langfuse({
      prompt_tokens: 1000,
      completion_tokens: 5,
      prompt_tokens_details: { cached_tokens: 900 },
    }),
    1000,
    5,
  ],
  [
    "Langfuse passes Anthropic's usage on",
    langfuse({ input_tokens: 1000, output_tokens: 5, cache_read_input_tokens: 900 }),
    1900,
    5,
  ],
])("the counts are whole when %s", async (_name, attributes, input, output) => {
  expect(await tokens(attributes)).toMatchObject({
    input_tokens: input,
    output_tokens: output,
    total_tokens: input + output,
  });
});

test("a sender's own cost wins, zero included, and a bare total is split as the list price is", async () => {
  expect(await dollars({ ...chat(1000, 100), "llm.cost.total": 0 })).toBe(0);
  const info = await infoOf({ ...chat(4000, 3000), "gen_ai.usage.cost.amount": 8 });
  expect(costOf(info)).toEqual({ input_cost: 2, output_cost: 6, total_cost: 8 });
});

test("a cost in another currency, or LiteLLM's zero for no price, is no cost", async () => {
  expect(
    await dollars({
      ...chat(1000, 0),
      "gen_ai.usage.cost.amount": 8,
      "gen_ai.usage.cost.currency": "EUR",
    }),
  ).toBe(0.00015);
  const liteLlm = { ...chat(1000, 0, "our-model"), litellm_call_id: "1", response_cost: "0.0" };
  expect([await dollars(liteLlm), await dollars({ ...liteLlm, cache_hit: "true" })]).toEqual([
    undefined,
    0,
  ]);
});

test.each(["openai:gpt-4o-mini", "openai/gpt-4o-mini", "GPT-4o-mini"])(
  "the model %s has a price",
  async (model) => {
    expect(await dollars(chat(1000, 0, model))).toBe(0.00015);
  },
);

test("an admin's price holds for later spans, cache-aware, and earlier ones stay as priced", async () => {
  const call = {
    ...chat(1000, 100, "Our-Model"),
    "gen_ai.usage.cache_read_tokens": 600,
    "gen_ai.usage.cache_write_tokens": 300,
  };
  await api.send([span({ attributes: call })]);
  const price = { model: "our-model", input: 10, output: 20, cache_read: 1 };
  expect(await api.ok("PUT", PRICES, price)).toEqual({ prices: [price] });
  expect(await dollars(call)).toBeCloseTo((400 * 10 + 600 * 1 + 100 * 20) / 1e6, 12);
  expect(costOf(await api.info())).toBeNull();

  await api.send([span({ trace: 2, attributes: call })]);
  expect(await api.ok("DELETE", `${PRICES}?model=our-model`)).toEqual({ prices: [] });
  await api.send([span({ trace: 2, id: 2, parent: 1 })]);
  expect([await dollars(call), costOf(await api.info(2)).total_cost]).toEqual([undefined, 0.0066]);
});

test("a price set through another isolate holds at once, and then costs no extra call", async () => {
  await env.DB.exec(
    "INSERT INTO prices (model, provider, since_ms, input, output) VALUES ('ours', '', 0, 2, 0)",
  );
  expect(await dollars(chat(1e6, 0, "ours"))).toBe(2);
  const watch = vi.fn((_queries, run) => run());
  await apiWith({ watch }).send([span({ attributes: chat(1e6, 0, "ours") })]);
  expect([watch.mock.calls.length, costOf(await api.info()).total_cost]).toEqual([1, 2]);
});

test("there can be 500 prices, and each can still be replaced", async () => {
  const put = async (model, input) =>
    (await api.call("PUT", PRICES, { model, input, output: 0 })).status;
  await env.DB.exec(
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) " +
      "INSERT INTO prices (model, provider, since_ms, input, output) SELECT 'm' || i, '', 0, 1, 1 FROM n",
  );
  expect([await put("another", 1), await put("m7", 0.0375)]).toEqual([400, 200]);
  expect(await dollars(chat(1e6, 0, "m7"))).toBe(0.0375);
});

test("the most specific price on the span's date wins, over the public list too", async () => {
  for (const [input, key] of [
    [1, { model: "gpt-*" }],
    [2, { model: "gpt-4o" }],
    [3, { model: "gpt-4o", provider: "Azure" }],
    [4, { model: "gpt-4o", since: "2026-01-15" }],
    [5, { model: "gpt-4o", since: "2026-06-01" }],
    [0, { model: "*", provider: "ollama" }],
  ]) {
    await api.ok("PUT", PRICES, { ...key, input, output: 0 });
  }
  const million = (model, provider = "openai") => ({
    ...chat(1e6, 0, model),
    "gen_ai.system": provider,
  });
  expect([
    await dollars(million("gpt-4o-mini")),
    await dollars(million("gpt-4o"), { startTimeUnixNano: `${Date.parse("2026-01-01")}000000` }),
    await dollars(million("gpt-4o", "azure")),
    await dollars(million("gpt-4o")),
    await dollars(million("llama3", "ollama")),
  ]).toEqual([1, 2, 3, 4, 0]);
});

test.each([
  [{ model: "a*b" }, /model/],
  [{ input: -1 }, /input/],
  [{ output: undefined }, /output/],
  [{ cached: 1 }, /cached/],
  [{ since: "01/02/2026" }, /since/],
])("the price %j is refused with the cause", async (fields, message) => {
  const reply = await api.call("PUT", PRICES, { model: "m", input: 1, output: 1, ...fields });
  expect(reply).toMatchObject({ status: 400, body: { message: expect.stringMatching(message) } });
});

test("figures per model add up, with an inherited model and a part that has no price", async () => {
  await api.send([span({ id: 2, parent: 1, attributes: chat(1000, 0, null) })]);
  await api.send([
    span({ id: 3, parent: 1, attributes: chat(70, 0, "our-model") }),
    span({ id: 4, parent: 1, attributes: chat(2000, 0) }),
  ]);
  await api.send([
    span({ attributes: { ...chat(3100, 0), "gen_ai.operation.name": "invoke_agent" } }),
  ]);
  const usage = (input_tokens) => ({ input_tokens, output_tokens: 0, total_tokens: input_tokens });
  const cost = { input_cost: 0.00045, output_cost: 0, total_cost: 0.00045 };
  expect(await api.ok("GET", `/api/v1/traces/${traceId(1)}/usage`)).toEqual({
    usage: usage(3070),
    cost,
    unpriced_calls: 1,
    unattributed_tokens: 30,
    models: [
      {
        model: "gpt-4o-mini",
        provider: null,
        usage: usage(3000),
        cost,
        unpriced_calls: 0,
        span_ids: [spanId(2), spanId(4)],
      },
      {
        model: "our-model",
        provider: null,
        usage: usage(70),
        cost: {},
        unpriced_calls: 1,
        span_ids: [spanId(3)],
      },
    ],
  });
  const { trace_info, spans } = await api.trace();
  expect([usageOf(trace_info), costOf(trace_info)]).toEqual([usage(3070), cost]);
  expect(plainAttributes(spans[1].attributes)["mlflow.llm.cost"].total_cost).toBe(0.00015);
});

test.each([
  [
    "two instrumentations side by side",
    [
      ["a", 0, 9],
      ["b", 1, 8],
    ],
    1,
  ],
  [
    "two such pairs at once",
    [
      ["a", 0, 9],
      ["a", 0, 9],
      ["b", 1, 8],
      ["b", 1, 8],
    ],
    2,
  ],
  [
    "one instrumentation and a stub's constant ID",
    [
      ["a", 0, 9],
      ["a", 1, 8],
    ],
    2,
  ],
  [
    "a replayed response",
    [
      ["a", 0, 4],
      ["b", 5, 9],
    ],
    2,
  ],
])("one response ID on %s counts right", async (_name, calls, expected) => {
  const attributes = { ...chat(10, 0), "gen_ai.response.id": "r" };
  await api.send([
    span(),
    ...calls.map(([name, start, end], index) =>
      span({ id: index + 2, parent: 1, name, start, end, attributes }),
    ),
  ]);
  const info = await api.info();
  expect([usageOf(info).input_tokens, info.trace_metadata["spanloft.unattributedTokens"]]).toEqual([
    10 * expected,
    undefined,
  ]);
});
