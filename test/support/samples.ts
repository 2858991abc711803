// A span or two for each schema, written from its documentation, with what it must translate to.
import { keyValues } from "./spans.ts";

const json = JSON.stringify;
const event = (name, attributes) => ({ name, attributes: keyValues(attributes) });
const usage = (input_tokens, output_tokens, rest = {}) => ({
  input_tokens,
  output_tokens,
  total_tokens: input_tokens + output_tokens,
  ...rest,
});
const say = (role, content) => ({ role, parts: [{ type: "text", content }] });
const called = { id: "call_1", type: "function", function: { name: "add", arguments: '{"a":2}' } };

const flattenedOpenInference = {
  "openinference.span.kind": "LLM",
  "llm.system": "openai",
  "llm.input_messages.10.message.role": "user",
  "llm.input_messages.10.message.contents.0.message_content.type": "text",
  "llm.input_messages.10.message.contents.0.message_content.text": "And this?",
  "llm.input_messages.10.message.contents.1.message_content.type": "image",
  "llm.input_messages.10.message.contents.1.message_content.image.image.url": "data:,",
  "llm.input_messages.2.message.role": "system",
  "llm.input_messages.2.message.content": "Be brief.",
  "llm.output_messages.0.message.role": "assistant",
  "llm.output_messages.0.message.tool_calls.0.tool_call.id": "call_1",
  "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "add",
  "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": '{"a":2}',
  "llm.tools.0.tool.json_schema": json({ name: "add" }),
};

const adkResponse = {
  content: { role: "model", parts: [{ text: "Hello" }] },
  usage_metadata: {
    prompt_token_count: 100,
    candidates_token_count: 20,
    thoughts_token_count: 15,
    cached_content_token_count: 60,
    total_token_count: 135,
  },
};

export const SAMPLES = [
  {
    name: "OpenInference call",
    attributes: {
      "openinference.span.kind": "LLM",
      "input.value": json({ messages: [{ role: "user", content: "Hi" }] }),
      "output.value": "Hello",
      "llm.model_name": "gpt-4o-mini",
      "llm.provider": "openai",
      "llm.token_count.prompt": 100,
      "llm.token_count.completion": 20,
      "llm.token_count.prompt_details.cache_read": 60,
    },
    expected: {
      type: "LLM",
      inputs: { messages: [{ role: "user", content: "Hi" }] },
      outputs: "Hello",
      usage: usage(100, 20, { cache_read_input_tokens: 60 }),
      model: "gpt-4o-mini",
      provider: "openai",
      dollars: (40 * 0.15 + 60 * 0.075 + 20 * 0.6) / 1e6,
    },
  },
  {
    name: "OpenInference flattened",
    attributes: flattenedOpenInference,
    expected: {
      type: "LLM",
      inputs: [
        { role: "system", content: "Be brief." },
        {
          role: "user",
          content: [
            { type: "text", text: "And this?" },
            { type: "image_url", image_url: { url: "data:," } },
          ],
        },
      ],
      outputs: [{ role: "assistant", tool_calls: [called] }],
      tools: [{ name: "add" }],
      provider: "openai",
    },
  },
  {
    name: "OpenInference retriever",
    attributes: {
      "openinference.span.kind": "RETRIEVER",
      "input.value": "query",
      "retrieval.documents.0.document.id": "d1",
      "retrieval.documents.0.document.content": "Text",
      "retrieval.documents.0.document.score": 0.5,
      "retrieval.documents.0.document.metadata": json({ page: 3 }),
    },
    expected: {
      type: "RETRIEVER",
      inputs: "query",
      outputs: [{ page_content: "Text", id: "d1", metadata: { page: 3, score: 0.5 } }],
    },
  },
  {
    name: "Gemini CLI call",
    attributes: {
      "gen_ai.agent.name": "gemini-cli",
      "gen_ai.operation.name": "llm_call",
      "gen_ai.request.model": "gemini-2.5-flash",
      "gen_ai.input.messages": json([{ role: "user", parts: [{ text: "Hi" }] }]),
      "gen_ai.output.messages": json([{ parts: [{ text: "Hel" }] }, { parts: [{ text: "lo" }] }]),
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
    },
    expected: {
      type: "LLM",
      inputs: { contents: [{ role: "user", parts: [{ text: "Hi" }] }] },
      outputs: {
        candidates: [{ content: { role: "model", parts: [{ text: "Hel" }, { text: "lo" }] } }],
      },
      format: "gemini",
      usage: usage(100, 20),
      model: "gemini-2.5-flash",
      dollars: (100 * 0.3 + 20 * 2.5) / 1e6,
    },
  },
  {
    name: "Gemini CLI system prompt",
    attributes: {
      "gen_ai.agent.name": "gemini-cli",
      "gen_ai.operation.name": "system_prompt",
      "gen_ai.input.messages": json([{ role: "user", parts: [{ text: "Be brief." }] }]),
    },
    expected: {
      inputs: { contents: [{ role: "system", parts: [{ text: "Be brief." }] }] },
      format: "gemini",
    },
  },
  {
    name: "Claude Code turn",
    attributes: {
      "span.type": "claude_code.interaction",
      user_prompt: "<REDACTED>",
      new_context: "Fix it",
    },
    expected: { type: "AGENT", inputs: "Fix it" },
  },
  {
    name: "Claude Code call",
    attributes: {
      "span.type": "llm_request",
      model: "claude-sonnet-4-5",
      "response.model_output": "Done",
      input_tokens: 500,
      output_tokens: 20,
      cache_read_tokens: 300,
      cache_creation_tokens: 100,
    },
    expected: {
      type: "LLM",
      outputs: "Done",
      usage: usage(900, 20, { cache_read_input_tokens: 300, cache_creation_input_tokens: 100 }),
      model: "claude-sonnet-4-5",
      dollars: (500 * 3 + 300 * 0.3 + 100 * 3.75 + 20 * 15) / 1e6,
    },
  },
  {
    name: "Claude Code tool",
    attributes: { "span.type": "claude_code.tool", full_command: "ls", file_path: "<REDACTED>" },
    events: [event("tool.output", { output: "<REDACTED>", content: "a.txt" })],
    expected: { type: "TOOL", inputs: { full_command: "ls" }, outputs: "a.txt" },
  },
  {
    name: "Claude Code's keys on another's span",
    attributes: { input_tokens: 5, user_prompt: "Hi", model: "gpt-4o" },
    expected: {},
  },
  {
    name: "GenAI call",
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "gpt-4o",
      "gen_ai.response.model": "gpt-4o-mini-2024-07-18",
      "gen_ai.system_instructions": json([{ type: "text", content: "Be brief." }]),
      "gen_ai.input.messages": json([say("user", "Hi")]),
      "gen_ai.output.messages": [say("assistant", "Hello")],
      "gen_ai.tool.definitions": json([{ name: "add" }]),
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
    },
    expected: {
      type: "CHAT_MODEL",
      inputs: [say("system", "Be brief."), say("user", "Hi")],
      outputs: [say("assistant", "Hello")],
      tools: [{ name: "add" }],
      usage: usage(100, 20),
      model: "gpt-4o-mini-2024-07-18",
      provider: "openai",
      dollars: (100 * 0.15 + 20 * 0.6) / 1e6,
    },
  },
  {
    name: "GenAI cache outside the input",
    attributes: {
      "gen_ai.request.model": "claude-sonnet-4-5",
      "gen_ai.usage.input_tokens": 30,
      "gen_ai.usage.output_tokens": 20,
      "gen_ai.usage.cache_read.input_tokens": 900,
    },
    expected: {
      type: "LLM",
      usage: usage(930, 20, { cache_read_input_tokens: 900 }),
      model: "claude-sonnet-4-5",
      dollars: (30 * 3 + 900 * 0.3 + 20 * 15) / 1e6,
    },
  },
  {
    name: "GenAI embeddings",
    attributes: { "gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 6 },
    expected: { type: "EMBEDDING", usage: { input_tokens: 6, total_tokens: 6 } },
  },
  {
    name: "GenAI events",
    attributes: { "gen_ai.operation.name": "text_completion" },
    events: [
      event("gen_ai.system.message", { content: "Be brief." }),
      event("gen_ai.user.message", { content: "Hi" }),
      event("gen_ai.choice", { content: "Hello" }),
    ],
    expected: {
      type: "LLM",
      inputs: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "Hi" },
      ],
      outputs: [{ role: "assistant", content: "Hello" }],
    },
  },
  {
    name: "GenAI tool events",
    attributes: {},
    events: [
      event("gen_ai.assistant.message", { tool_calls: json([called]) }),
      event("gen_ai.tool.message", { content: "five", id: "call_1" }),
      event("gen_ai.choice", { message: json({ content: "Five." }) }),
    ],
    expected: {
      inputs: [
        { role: "assistant", tool_calls: [called] },
        { role: "tool", content: "five", tool_call_id: "call_1" },
      ],
      outputs: [{ role: "assistant", content: "Five." }],
    },
  },
  {
    name: "GenAI tool",
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.call.arguments": json({ model: "gpt-4o" }),
      "gen_ai.tool.call.result": 0,
    },
    expected: { type: "TOOL", inputs: { model: "gpt-4o" }, outputs: 0 },
  },
  {
    name: "GenAI retrieval",
    attributes: { "gen_ai.operation.name": "retrieval", "gen_ai.retrieval.query.text": "query" },
    expected: { type: "RETRIEVER", inputs: "query" },
  },
  {
    name: "Spring AI call",
    attributes: {
      "gen_ai.operation.name": "chat",
      "gen_ai.system": "openai",
      "gen_ai.usage.input_tokens": "100",
      "gen_ai.usage.output_tokens": "20",
    },
    events: [
      event("gen_ai.content.prompt", { "gen_ai.prompt": "Hi" }),
      event("gen_ai.content.completion", { "gen_ai.completion": "Hello" }),
    ],
    expected: {
      type: "CHAT_MODEL",
      inputs: "Hi",
      outputs: "Hello",
      usage: usage(100, 20),
      provider: "openai",
    },
  },
  {
    name: "Spring AI tool",
    attributes: { "spring.ai.kind": "tool_call", "spring.ai.tool.call.arguments": json({ a: 2 }) },
    expected: { type: "TOOL", inputs: { a: 2 } },
  },
  {
    name: "Traceloop task",
    attributes: {
      "traceloop.span.kind": "task",
      "traceloop.entity.input": json({ args: [1] }),
      "traceloop.entity.output": json("done"),
    },
    expected: { type: "TASK", inputs: { args: [1] }, outputs: "done" },
  },
  {
    name: "Traceloop call",
    attributes: {
      "gen_ai.system": "OpenAI",
      "gen_ai.request.model": "gpt-4o-mini",
      "gen_ai.prompt.name": "not a message",
      "gen_ai.prompt.0.role": "user",
      "gen_ai.prompt.0.content": "Hi",
      "gen_ai.completion.0.role": "assistant",
      "gen_ai.completion.0.tool_calls.0.id": "call_1",
      "gen_ai.completion.0.tool_calls.0.name": "add",
      "gen_ai.completion.0.tool_calls.0.arguments": '{"a":2}',
      "llm.request.functions.0.name": "add",
      "llm.request.functions.0.parameters": json({ type: "object" }),
      "gen_ai.usage.prompt_tokens": 100,
      "gen_ai.usage.completion_tokens": 20,
      "llm.usage.total_tokens": 120,
    },
    expected: {
      type: "LLM",
      inputs: [{ role: "user", content: "Hi" }],
      outputs: [{ role: "assistant", tool_calls: [called] }],
      tools: [{ type: "function", function: { name: "add", parameters: { type: "object" } } }],
      usage: usage(100, 20),
      model: "gpt-4o-mini",
      provider: "OpenAI",
      dollars: (100 * 0.15 + 20 * 0.6) / 1e6,
    },
  },
  {
    name: "Google ADK call",
    attributes: {
      "gen_ai.system": "gcp.vertex.agent",
      "gen_ai.request.model": "gemini-2.5-flash",
      "gcp.vertex.agent.llm_request": json({ contents: ["Hi"] }),
      "gcp.vertex.agent.llm_response": json(adkResponse),
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
    },
    expected: {
      type: "LLM",
      inputs: { contents: ["Hi"] },
      outputs: adkResponse,
      usage: usage(100, 35, { cache_read_input_tokens: 60, reasoning_tokens: 15 }),
      model: "gemini-2.5-flash",
      provider: "gcp.vertex.agent",
      dollars: (40 * 0.3 + 60 * 0.03 + 35 * 2.5) / 1e6,
    },
  },
  {
    name: "Google ADK tool",
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gcp.vertex.agent.llm_request": "{}",
      "gcp.vertex.agent.llm_response": "{}",
      "gcp.vertex.agent.tool_call_args": json({ a: 2 }),
      "gcp.vertex.agent.tool_response": json({ sum: 5 }),
    },
    expected: { type: "TOOL", inputs: { a: 2 }, outputs: { sum: 5 } },
  },
  {
    name: "Vercel AI call",
    attributes: {
      "ai.operationId": "ai.generateText.doGenerate",
      "ai.model.id": "claude-sonnet-4-5",
      "ai.model.provider": "anthropic.messages",
      "ai.prompt.messages": json([{ role: "user", content: "Hi" }]),
      "ai.prompt.tools": [json({ name: "add" })],
      "ai.response.text": "5",
      "ai.response.providerMetadata": json({
        anthropic: { usage: { input_tokens: 500, cache_read_input_tokens: 300 } },
      }),
      "ai.usage.promptTokens": 500,
      "ai.usage.completionTokens": 20,
    },
    expected: {
      type: "LLM",
      inputs: { messages: [{ role: "user", content: "Hi" }], tools: [{ name: "add" }] },
      outputs: {
        text: "5",
        providerMetadata: {
          anthropic: { usage: { input_tokens: 500, cache_read_input_tokens: 300 } },
        },
      },
      format: "vercel_ai",
      tools: [{ name: "add" }],
      usage: usage(800, 20, { cache_read_input_tokens: 300 }),
      model: "claude-sonnet-4-5",
      provider: "anthropic.messages",
      dollars: (500 * 3 + 300 * 0.3 + 20 * 15) / 1e6,
    },
  },
  {
    name: "VoltAgent call",
    attributes: {
      "span.type": "llm",
      "voltagent.operation_id": "op",
      "llm.messages": json([{ role: "user", content: "Hi" }]),
      output: "Hello",
      "llm.usage.prompt_tokens": 100,
      "llm.usage.completion_tokens": 20,
      "llm.usage.total_tokens": 120,
    },
    expected: {
      type: "LLM",
      inputs: [{ role: "user", content: "Hi" }],
      outputs: "Hello",
      format: "voltagent",
      usage: usage(100, 20),
    },
  },
  {
    name: "VoltAgent memory",
    attributes: { "entity.type": "memory", input: "key", output: "value" },
    expected: { type: "MEMORY", inputs: "key", outputs: "value" },
  },
  {
    name: "LiveKit turn",
    attributes: { "lk.generation_id": "g", "lk.user_input": "Hi", "lk.response.text": "Hello" },
    expected: { type: "AGENT", inputs: "Hi", outputs: "Hello", format: "livekit" },
  },
  {
    name: "LiveKit tool",
    attributes: { "lk.function_tool.arguments": json({ a: 2 }), "lk.function_tool.output": "five" },
    expected: { type: "TOOL", inputs: { a: 2 }, outputs: "five", format: "livekit" },
  },
  {
    name: "LiveKit node with tools",
    attributes: { "lk.function_tools": ["add"], "lk.chat_ctx": json({ items: [] }) },
    expected: { inputs: { items: [] }, tools: ["add"], format: "livekit" },
  },
  {
    name: "Laminar call",
    attributes: {
      "lmnr.span.type": "LLM",
      "lmnr.span.input": json([{ role: "user", content: "Hi" }]),
      "lmnr.span.output": json("Hello"),
      "gen_ai.system": "openai",
      "gen_ai.request.model": "gpt-4o-mini",
      "gen_ai.usage.input_tokens": 100,
      "gen_ai.usage.output_tokens": 20,
      "gen_ai.usage.cost": 0.5,
    },
    expected: {
      type: "LLM",
      inputs: [{ role: "user", content: "Hi" }],
      outputs: "Hello",
      format: "openai",
      usage: usage(100, 20),
      model: "gpt-4o-mini",
      provider: "openai",
      dollars: 0.5,
    },
  },
  {
    name: "Laminar step",
    attributes: { "lmnr.span.type": "PIPELINE", "gen_ai.request.model": "gpt-4o-mini" },
    expected: { type: "CHAIN", format: "openai", model: "gpt-4o-mini" },
  },
  {
    name: "Langfuse generation",
    attributes: {
      "langfuse.observation.type": "generation",
      "langfuse.observation.input": json([{ role: "user", content: "Hi" }]),
      "langfuse.observation.output": "Hello",
      "langfuse.observation.model.name": "our-model",
      "langfuse.observation.usage_details": json({
        input: 40,
        cache_read_input_tokens: 60,
        output: 20,
      }),
      "langfuse.observation.cost_details": json({
        input: 0.25,
        cache_read_input_tokens: 0.125,
        output: 1,
      }),
    },
    expected: {
      type: "LLM",
      inputs: [{ role: "user", content: "Hi" }],
      outputs: "Hello",
      usage: usage(100, 20, { cache_read_input_tokens: 60 }),
      model: "our-model",
      dollars: 1.375,
    },
  },
  {
    name: "Langfuse span",
    attributes: { "langfuse.observation.type": "span", "langfuse.observation.input": "Hi" },
    expected: { type: "UNKNOWN", inputs: "Hi" },
  },
];

/** The translation of a span, from its attributes in plain form. */
export function translationIn(attributes) {
  return {
    type: attributes["mlflow.spanType"],
    inputs: attributes["mlflow.spanInputs"],
    outputs: attributes["mlflow.spanOutputs"],
    format: attributes["mlflow.message.format"],
    tools: attributes["mlflow.chat.tools"],
    usage: attributes["mlflow.chat.tokenUsage"],
    model: attributes["mlflow.llm.model"],
    provider: attributes["mlflow.llm.provider"],
    dollars: attributes["mlflow.llm.cost"]?.total_cost,
  };
}
