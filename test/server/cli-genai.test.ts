import { expect, test } from "vitest";
import { toGenAi } from "../../cli/transfer/genai.ts";
import { decodeSpans } from "../../src/otlp/decode.ts";
import { encodeSpans } from "../../src/otlp/encode.ts";
import { printValue } from "../../src/otlp/value-json.ts";
import { encodeRequest } from "../support/proto.ts";
import { request, span } from "../support/spans.ts";

function rewritten(type, inputs, outputs, more = {}) {
  const attributes = {
    "mlflow.spanType": type,
    "mlflow.spanInputs": inputs,
    "mlflow.spanOutputs": outputs,
    ...more,
  };
  const spans = [
    ...decodeSpans(Buffer.from(encodeRequest(request([span({ name: "add", attributes })])))),
  ];
  const [result] = decodeSpans(Buffer.concat(encodeSpans(spans.map(toGenAi))));
  const entries = [...result.attributes.keys()].map((key) => [
    key.replace("gen_ai.", ""),
    JSON.parse(printValue(result.attributes.get(key))),
  ]);
  return { name: result.name, ...Object.fromEntries(entries) };
}

const text = (content) => ({ type: "text", content });
const call = { type: "tool_call", id: "c1", name: "add", arguments: { a: 2 } };
const result = { type: "tool_call_response", id: "c1", response: "4" };
const called = { name: "add", arguments: '{"a": 2}' };

const FORMS = {
  "OpenAI's chat": [
    {
      messages: [
        { role: "user", content: "2+2" },
        { role: "tool", tool_call_id: "c1", content: "4" },
      ],
    },
    {
      choices: [
        {
          message: {
            role: "assistant",
            content: null,
            tool_calls: [{ id: "c1", function: called }],
          },
        },
      ],
    },
  ],
  "OpenAI's responses": [
    { input: ["2+2", { type: "function_call_output", call_id: "c1", output: "4" }] },
    { output: [{ type: "function_call", id: "f1", call_id: "c1", ...called }] },
  ],
  Anthropic: [
    {
      messages: [
        { role: "user", content: [{ type: "text", text: "2+2" }] },
        { role: "user", content: [{ type: "tool_result", tool_use_id: "c1", content: "4" }] },
      ],
    },
    { role: "assistant", content: [{ type: "tool_use", id: "c1", name: "add", input: { a: 2 } }] },
  ],
  Gemini: [
    {
      contents: [
        "2+2",
        { role: "user", parts: [{ function_response: { id: "c1", response: "4" } }] },
      ],
    },
    {
      candidates: [
        {
          content: {
            role: "model",
            parts: [{ text: null, function_call: { id: "c1", name: "add", args: { a: 2 } } }],
          },
        },
      ],
    },
  ],
  Bedrock: [
    {
      messages: [
        { role: "user", content: [{ text: "2+2" }] },
        { role: "user", content: [{ toolResult: { toolUseId: "c1", content: "4" } }] },
      ],
    },
    {
      output: {
        message: {
          role: "assistant",
          content: [{ toolUse: { toolUseId: "c1", name: "add", input: { a: 2 } } }],
        },
      },
    },
  ],
};

test.each(Object.keys(FORMS))("the messages of %s become roles and parts", (form) => {
  expect(rewritten("CHAT_MODEL", ...FORMS[form])).toMatchObject({
    "input.messages": [{ role: "user", parts: [text("2+2")] }, { parts: [result] }],
    "output.messages": [{ role: "assistant", parts: [call] }],
  });
});

test("a call's settings, usage and tools are carried over", () => {
  const more = {
    "mlflow.llm.provider": "anthropic",
    "mlflow.chat.tokenUsage": { input_tokens: 9, output_tokens: 2, cache_read_input_tokens: 4 },
    "mlflow.chat.tools": [{ type: "function", function: { name: "add" } }],
  };
  const inputs = { model: "m", system: "Be brief", messages: ["hi"], max_tokens: 5, stop: "\n" };
  const outputs = {
    id: "r1",
    model: "m-1",
    role: "assistant",
    content: "ok",
    stop_reason: "end_turn",
  };
  expect(rewritten("LLM", inputs, outputs, more)).toEqual({
    name: "generate_content m",
    "operation.name": "generate_content",
    "provider.name": "anthropic",
    "request.model": "m",
    "request.max_tokens": 5,
    "request.stop_sequences": ["\n"],
    "response.id": "r1",
    "response.model": "m-1",
    "usage.input_tokens": 9,
    "usage.output_tokens": 2,
    "usage.cache_read.input_tokens": 4,
    "tool.definitions": [{ type: "function", name: "add" }],
    system_instructions: [text("Be brief")],
    "input.messages": [{ role: "user", parts: [text("hi")] }],
    "output.messages": [{ role: "assistant", parts: [text("ok")], finish_reason: "end_turn" }],
  });
});

test("a tool's content has its own keys, and no other content is lost", () => {
  expect(rewritten("TOOL", { a: 2 }, "four")).toEqual({
    name: "execute_tool add",
    "operation.name": "execute_tool",
    "tool.name": "add",
    "tool.call.arguments": { a: 2 },
    "tool.call.result": "four",
  });
  const kept = { "mlflow.traceTag.team": "blue", own: 1 };
  expect(rewritten("CHAIN", { a: 2 }, "four", kept)).toEqual({
    name: "add",
    "input.value": { a: 2 },
    "output.value": "four",
    ...kept,
  });
  expect(rewritten("LLM", { prompt: "hi" }, { text: "ok" })).toMatchObject({
    "input.value": { prompt: "hi" },
    "output.value": { text: "ok" },
  });
});

test("a model's reasoning is kept, and is not taken for its answer", () => {
  const openAi = { message: { role: "assistant", reasoning_content: "Hm", content: "4" } };
  const gemini = {
    content: { role: "model", parts: [{ text: "Hm", thought: true }, { text: "4" }] },
  };
  for (const response of [{ choices: [openAi] }, { candidates: [gemini] }]) {
    expect(rewritten("LLM", {}, response)["output.messages"]).toEqual([
      { role: "assistant", parts: [{ type: "reasoning", content: "Hm" }, text("4")] },
    ]);
  }
});

test("Gemini's request is read as its JavaScript client spells it too", () => {
  const parts = [{ functionCall: { id: "c1", name: "add", args: { a: 2 } } }];
  const inputs = { systemInstruction: "Be brief", contents: [{ role: "model", parts }] };
  expect(rewritten("LLM", inputs, "ok")).toMatchObject({
    system_instructions: [text("Be brief")],
    "input.messages": [{ role: "assistant", parts: [call] }],
  });
});
