// These senders have not been run. Their spans are written from the versions of their source that
// docs/translation.md names.
import { expect, test } from "vitest";
import { translationIn } from "../support/samples.ts";
import { chat, costOf, plainAttributes, request, span, usageOf } from "../support/spans.ts";
import { api } from "./harness.ts";
import { storedText } from "./stored-text.ts";

const json = JSON.stringify;
const QUESTION = "Is ann@example.com in?";
const ANSWER = "Ask bob@example.com.";
const asked = [{ role: "user", content: QUESTION }];
const tokens = (input_tokens, output_tokens, rest = {}) => ({
  input_tokens,
  output_tokens,
  total_tokens: input_tokens + output_tokens,
  ...rest,
});
const openAiUsage = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  total_tokens: 1100,
  prompt_tokens_details: { cached_tokens: 600 },
};
const CACHED = tokens(1000, 100, { cache_read_input_tokens: 600 });
const CACHED_MINI_DOLLARS = (400 * 0.15 + 600 * 0.075 + 100 * 0.6) / 1e6;

const codexTurn = {
  "thread.id": "0199-thread",
  model: "gpt-4o-mini",
  "codex.turn.reasoning_effort": "medium",
  "codex.turn.token_usage.input_tokens": 1000,
  "codex.turn.token_usage.cached_input_tokens": 600,
  "codex.turn.token_usage.non_cached_input_tokens": 400,
  "codex.turn.token_usage.output_tokens": 100,
  "codex.turn.token_usage.reasoning_output_tokens": 40,
  "codex.turn.token_usage.total_tokens": 1100,
};

/** The spans of `generate` and of the model below it, which both hold the response. */
function genkitCall(name, details) {
  const input = { messages: [{ role: "user", content: [{ text: QUESTION }] }] };
  const message = { role: "model", content: [{ text: ANSWER }] };
  const output = { message, finishReason: "stop", ...details };
  return [
    {
      "genkit:type": "util",
      "genkit:name": "generate",
      "genkit:input": json({ model: name, ...input }),
      "genkit:output": json({ ...output, request: input }),
    },
    {
      "genkit:type": "action",
      "genkit:metadata:subtype": "model",
      "genkit:name": name,
      "genkit:input": json(input),
      "genkit:output": json(output),
    },
  ];
}

// Each span is the parent of the next. `last` is a part of the last span's translation.
const TRACES = [
  {
    name: "LiveKit",
    spans: [
      {
        "lk.generation_id": "speech_1",
        "gen_ai.conversation.id": "RM_1",
        "lk.pii.user_input": QUESTION,
        "lk.pii.response.text": ANSWER,
      },
      {
        ...chat(1000, 100),
        "gen_ai.usage.cache_read.input_tokens": 600,
        "lk.llm_metrics": json({ prompt_tokens: 1000, completion_tokens: 100 }),
      },
    ],
    types: ["AGENT", "CHAT_MODEL"],
    previews: [QUESTION, ANSWER],
    usage: CACHED,
    dollars: CACHED_MINI_DOLLARS,
    session: "RM_1",
  },
  {
    name: "LiveKit's tool",
    spans: [
      { "lk.pii.function_tool.arguments": json(QUESTION), "lk.pii.function_tool.output": ANSWER },
    ],
    types: ["TOOL"],
    previews: [QUESTION, ANSWER],
  },
  {
    name: "Codex",
    spans: [
      codexTurn,
      { "thread.id": 7 },
      {
        "thread.id": 7,
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.cache_read.input_tokens": 600,
        "gen_ai.usage.output_tokens": 100,
        "codex.usage.reasoning_output_tokens": 40,
        "codex.usage.total_tokens": 1100,
      },
    ],
    types: ["AGENT", undefined, "LLM"],
    usage: { ...CACHED, reasoning_tokens: 40 },
    dollars: CACHED_MINI_DOLLARS,
    session: "0199-thread",
  },
  {
    name: "Codex's turn alone, with a thread's number",
    spans: [{ ...codexTurn, "thread.id": 7 }],
    types: ["AGENT"],
    usage: { ...CACHED, reasoning_tokens: 40 },
    dollars: CACHED_MINI_DOLLARS,
  },
  {
    name: "Genkit with Gemini",
    spans: genkitCall("googleai/gemini-2.5-flash", {
      usage: {
        inputTokens: 200,
        outputTokens: 40,
        thoughtsTokens: 900,
        totalTokens: 1140,
        cachedContentTokens: 50,
      },
    }),
    types: ["CHAIN", "CHAT_MODEL"],
    last: { model: "gemini-2.5-flash", provider: "googleai" },
    previews: [QUESTION, ANSWER],
    usage: tokens(200, 940, { cache_read_input_tokens: 50, reasoning_tokens: 900 }),
    dollars: (150 * 0.3 + 50 * 0.03 + 940 * 2.5) / 1e6,
  },
  {
    name: "Genkit with OpenAI",
    spans: genkitCall("openai/gpt-4o-mini", {
      usage: { inputTokens: 1000, outputTokens: 100, totalTokens: 1100 },
      raw: { id: "chatcmpl-1", usage: openAiUsage },
    }),
    types: ["CHAIN", "CHAT_MODEL"],
    previews: [QUESTION, ANSWER],
    usage: CACHED,
    dollars: CACHED_MINI_DOLLARS,
  },
  {
    name: "Genkit with Claude",
    spans: genkitCall("anthropic/claude-sonnet-4-5", {
      usage: { inputTokens: 700, outputTokens: 100 },
      raw: { usage: { input_tokens: 700, output_tokens: 100, cache_read_input_tokens: 300 } },
    }),
    types: ["CHAIN", "CHAT_MODEL"],
    previews: [QUESTION, ANSWER],
    usage: tokens(1000, 100, { cache_read_input_tokens: 300 }),
    dollars: (700 * 3 + 300 * 0.3 + 100 * 15) / 1e6,
  },
  {
    name: "Genkit's agent and tool",
    spans: ["agent", "tool.v2"].map((subtype) => ({
      "genkit:type": "action",
      "genkit:metadata:subtype": subtype,
      "genkit:metadata:agent:sessionId": "s",
      "genkit:name": "shop/find",
      "genkit:input": json(QUESTION),
      "genkit:output": json({ message: ANSWER, usage: { inputTokens: 5 } }),
    })),
    types: ["AGENT", "TOOL"],
    last: { model: undefined, outputs: { message: ANSWER, usage: { inputTokens: 5 } } },
    previews: [QUESTION, expect.stringContaining(ANSWER)],
    session: "s",
  },
  {
    name: "Claude Code",
    spans: [
      { "span.type": "interaction", user_prompt: QUESTION, "session.id": "s", "user.id": "u" },
      {
        "span.type": "llm_request",
        model: "claude-sonnet-4-5",
        "gen_ai.system": "anthropic",
        "gen_ai.request.model": "claude-sonnet-4-5",
        input_tokens: 700,
        output_tokens: 100,
        cache_read_tokens: 300,
      },
    ],
    types: ["AGENT", "LLM"],
    last: { provider: "anthropic" },
    previews: [QUESTION, undefined],
    usage: tokens(1000, 100, { cache_read_input_tokens: 300 }),
    dollars: (700 * 3 + 300 * 0.3 + 100 * 15) / 1e6,
    session: "s",
    user: "u",
  },
  {
    name: "Gemini CLI, not streamed",
    spans: [
      {
        ...chat(1000, 100, "gemini-2.5-flash"),
        "gen_ai.operation.name": "llm_call",
        "gen_ai.agent.name": "gemini-cli",
        "gen_ai.conversation.id": "s",
        "gen_ai.input.messages": json([{ role: "user", parts: [{ text: QUESTION }] }]),
        "gen_ai.output.messages": json({ role: "model", parts: [{ text: ANSWER }] }),
      },
    ],
    types: ["LLM"],
    last: { outputs: { candidates: [{ content: { role: "model", parts: [{ text: ANSWER }] } }] } },
    previews: [QUESTION, ANSWER],
    usage: tokens(1000, 100),
    dollars: (1000 * 0.3 + 100 * 2.5) / 1e6,
    session: "s",
  },
  {
    name: "Semantic Kernel",
    spans: [
      { "gen_ai.operation.name": "execute_tool" },
      { ...chat(1000, 100), "gen_ai.operation.name": "text_completions" },
    ],
    types: ["TOOL", "LLM"],
    usage: tokens(1000, 100),
    dollars: (1000 * 0.15 + 100 * 0.6) / 1e6,
  },
  ...[
    ["gcp.gemini", 140],
    ["openai", 100],
  ].map(([provider, output]) => ({
    name: `Agent Framework with ${provider}`,
    scope: "agent_framework",
    spans: [
      { ...chat(1000, 100, "unknown"), "gen_ai.operation.name": "invoke_agent" },
      {
        ...chat(1000, 100, "gemini-2.5-flash"),
        "gen_ai.provider.name": provider,
        "gen_ai.usage.reasoning.output_tokens": 40,
      },
    ],
    types: ["AGENT", "CHAT_MODEL"],
    usage: tokens(1000, output, { reasoning_tokens: 40 }),
    dollars: (1000 * 0.3 + output * 2.5) / 1e6,
  })),
  {
    name: "Spring AI, with no model in the response",
    spans: [
      {
        ...chat("1000", "100"),
        "gen_ai.response.model": "none",
        "gen_ai.usage.cache_read.input_tokens": "600",
        "gen_ai.usage.total_tokens": "1100",
      },
    ],
    types: ["CHAT_MODEL"],
    last: { model: "gpt-4o-mini" },
    usage: CACHED,
    dollars: CACHED_MINI_DOLLARS,
  },
  {
    name: "Spring AI with Claude",
    scope: "org.springframework.boot",
    spans: [
      {
        ...chat("700", "100", "claude-sonnet-4-5"),
        "gen_ai.system": "anthropic",
        "gen_ai.usage.cache_read.input_tokens": "300",
        "gen_ai.usage.total_tokens": "800",
      },
    ],
    types: ["CHAT_MODEL"],
    usage: tokens(1000, 100, { cache_read_input_tokens: 300 }),
    dollars: (700 * 3 + 300 * 0.3 + 100 * 15) / 1e6,
  },
  {
    name: "VoltAgent",
    spans: [
      {
        "conversation.id": "s",
        "user.id": "u",
        input: QUESTION,
        output: ANSWER,
        "usage.prompt_tokens": 1000,
        "usage.completion_tokens": 100,
      },
      { "span.type": "middleware" },
      { "span.type": "guardrail" },
      { "span.type": "retriever" },
      {
        "span.type": "llm",
        "llm.model": "openai/gpt-4o-mini",
        "llm.provider": "openai",
        "llm.usage.prompt_tokens": 1000,
        "llm.usage.completion_tokens": 100,
        "llm.usage.cached_tokens": 600,
      },
    ].map((own) => ({ "entity.type": "agent", ...own })),
    types: ["AGENT", undefined, "GUARDRAIL", "RETRIEVER", "LLM"],
    previews: [QUESTION, ANSWER],
    usage: CACHED,
    dollars: CACHED_MINI_DOLLARS,
    session: "s",
    user: "u",
  },
  {
    name: "Laminar with the OpenAI Agents SDK",
    spans: [
      {
        "lmnr.span.type": "LLM",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.cache_read_input_tokens": 600,
        "gen_ai.usage.reasoning_output_tokens": 40,
      },
    ],
    types: ["LLM"],
    usage: { ...CACHED, reasoning_tokens: 40 },
    dollars: CACHED_MINI_DOLLARS,
  },
  {
    name: "LiteLLM's first exporter",
    spans: [
      {
        ...chat(1000, 100, "our-alias"),
        "gen_ai.operation.name": "acompletion",
        "llm.request.type": "acompletion",
        "litellm.call_id": "1",
        "metadata.user_api_key_end_user_id": "u",
        hidden_params: json({ response_cost: 0.25 }),
      },
    ],
    types: ["LLM"],
    usage: tokens(1000, 100),
    dollars: 0.25,
    user: "u",
  },
  {
    name: "LiteLLM's second exporter",
    spans: [
      {},
      { "litellm.guardrail.name": "pii" },
      {
        ...chat(1000, 100, "our-alias"),
        "litellm.call_id": "1",
        "litellm.cost.total": 0.25,
        "litellm.metadata.user_api_key_end_user_id": "u",
      },
    ].map((own) => ({
      "gen_ai.request.model": "our-alias",
      "litellm.provider.model": "openai/gpt-4o-mini",
      ...own,
    })),
    types: ["CHAIN", "GUARDRAIL", "CHAT_MODEL"],
    usage: tokens(1000, 100),
    dollars: 0.25,
    user: "u",
  },
  {
    name: "Cloudflare's AI Gateway",
    spans: [
      {
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.model.provider": "openai",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 100,
        "gen_ai.usage.cost": 0.25,
        "gen_ai.prompt_json": json(asked),
        "gen_ai.completion_json": json({
          choices: [{ message: { role: "assistant", content: ANSWER } }],
          usage: openAiUsage,
        }),
        user_id: "u",
      },
    ],
    types: ["LLM"],
    last: { provider: "openai" },
    previews: [QUESTION, ANSWER],
    usage: CACHED,
    dollars: 0.25,
    user: "u",
  },
];

/** Sends a trace, checks what every policy must leave of it, and returns the rest. */
async function sendAndCheck({ spans, scope = "tests", ...expected }) {
  const otlp = request(spans.map((attributes, at) => span({ id: at + 1, parent: at, attributes })));
  otlp.resourceSpans[0].scopeSpans[0].scope.name = scope;
  await api.sendRequest(otlp);
  const { trace_info: info, spans: stored } = await api.trace();
  const translations = stored.map((each) => translationIn(plainAttributes(each.attributes)));
  expect(translations.map(({ type }) => type)).toEqual(expected.types);
  expect(usageOf(info)).toEqual(expected.usage ?? null);
  expect(costOf(info)?.total_cost).toEqual(
    expected.dollars && expect.closeTo(expected.dollars, 12),
  );
  expect(info.trace_metadata["mlflow.trace.session"]).toBe(expected.session);
  expect(info.trace_metadata["mlflow.trace.user"]).toBe(expected.user);
  return { info, last: translations.at(-1) };
}

test.each(TRACES)("$name", async (trace) => {
  const { info, last } = await sendAndCheck(trace);
  expect(last).toMatchObject(trace.last ?? {});
  expect([info.request_preview, info.response_preview]).toEqual(
    trace.previews ?? [undefined, undefined],
  );
});

test.each(TRACES)("metadata-only keeps the totals of $name, and no content", async (trace) => {
  await api.setPolicy({ metadata_only: true });
  await sendAndCheck(trace);
  expect(await storedText()).not.toContain("@example.com");
});

test.each(TRACES.filter(({ previews }) => previews))(
  "redaction reaches the content of $name",
  async (trace) => {
    await api.setPolicy({ redact: { presets: ["emails", "api_keys"] } });
    const { info } = await sendAndCheck(trace);
    expect(info.request_preview).toMatch(/^Is .+ in\?$/);
    expect(await storedText()).not.toContain("@example.com");
  },
);

test.each(["none", "None", "unknown", "undefined", "N/A"])("%s is no name", async (name) => {
  await api.send([span({ attributes: { ...chat(1, 1, name), "gen_ai.system": name } })]);
  const [{ attributes }] = (await api.trace()).spans;
  expect(translationIn(plainAttributes(attributes))).toMatchObject({
    type: "CHAT_MODEL",
    model: undefined,
    provider: undefined,
  });
});
