import { member, type Value, type ValueMap } from "../../src/otlp/value.ts";
import { unwrapJson } from "../../src/otlp/value-json.ts";
import { listAt, objectOf } from "./trace-info.ts";

// Messages in the GenAI conventions' form, a role and its parts, from those of OpenAI (chat and
// responses), Anthropic, Gemini and Bedrock. The forms do not collide, so their shapes tell them
// apart, which also serves spans that name no format.

type Maybe = Value | undefined;

/** The first of these members that is there. */
function firstOf(value: Maybe, ...keys: string[]): Maybe {
  return keys
    .map((key) => member(value, key))
    .find((found) => found !== undefined && found !== null);
}

const asList = (value: Maybe): Value[] =>
  value === undefined || value === null ? [] : [value].flat();

/** Empty if the request is of no known form. */
export function inputMessages(request: Maybe): ValueMap[] {
  const items = asList(firstOf(request, "messages", "input", "contents"));
  return allOrNone(items.map((item) => messageOf(item, "user")));
}

/** Empty if the response is of no known form. */
export function outputMessages(response: Maybe): ValueMap[] {
  const answer = (message: Maybe, holder: Maybe): ValueMap | undefined => {
    const reason = firstOf(holder, "finish_reason", "stop_reason", "stopReason", "status");
    const converted = messageOf(message, "assistant");
    return reason === undefined ? converted : converted?.set("finish_reason", reason);
  };
  const choices = asList(firstOf(response, "choices", "candidates"));
  if (choices.length > 0) {
    return allOrNone(
      choices.map((each) => answer(firstOf(each, "message", "delta", "content"), each)),
    );
  }
  const items = listAt(response, "output");
  if (items.length > 0) return allOrNone(items.map((item) => answer(item, response)));
  return allOrNone([answer(member(member(response, "output"), "message") ?? response, response)]);
}

export function systemInstructions(request: Maybe): Value[] {
  const instructions =
    firstOf(request, "system", "instructions") ??
    member(member(request, "config"), "system_instruction");
  return asList(firstOf(instructions, "parts") ?? instructions).map(partOf);
}

/** MLflow keeps tools in OpenAI's nested form, and the conventions flat. */
export function toolsOf(tools: Maybe): Value[] {
  return asList(tools).map((tool) => {
    const inner = member(tool, "function");
    return inner instanceof Map ? new Map<string, Value>([["type", "function"], ...inner]) : tool;
  });
}

/** Half a conversation would mislead, so the caller then keeps the original. */
function allOrNone(messages: (ValueMap | undefined)[]): ValueMap[] {
  return messages.every((message) => message !== undefined) ? messages : [];
}

function messageOf(item: Maybe, usualRole: string): ValueMap | undefined {
  if (typeof item === "string") return objectOf({ role: usualRole, parts: [partOf(item)] });
  const role = firstOf(item, "role");
  const type = member(item, "type");
  if (role === "tool") return objectOf({ role, parts: [toolResponse(item)] });
  if (type === "function_call_output")
    return objectOf({ role: "tool", parts: [toolResponse(item)] });
  if (type === "function_call" || type === "reasoning") {
    return objectOf({ role: "assistant", parts: [partOf(item as Value)] });
  }
  if (role === undefined) return undefined;
  const parts = [
    ...asList(firstOf(item, "content", "parts", "refusal")).map(partOf),
    ...listAt(item, "tool_calls").map(toolCall),
  ];
  return objectOf({ role: role === "model" ? "assistant" : role, parts });
}

/** A part of no known kind stays as it is, which the conventions allow. */
function partOf(block: Value): Value {
  const type = member(block, "type");
  const text = typeof block === "string" ? block : member(block, "text");
  if (typeof text === "string") return objectOf({ type: "text", content: text });
  if (type === "thinking") return objectOf({ type: "reasoning", content: member(block, type) });

  const call =
    type === "tool_use" || type === "function_call"
      ? block
      : firstOf(block, "function_call", "toolUse");
  if (call) return toolCall(call);
  const result = type === "tool_result" ? block : firstOf(block, "function_response", "toolResult");
  if (result) return toolResponse(result);

  const image = member(block, "image_url");
  const uri = member(image, "url") ?? image;
  return typeof uri === "string" ? objectOf({ type: "uri", modality: "image", uri }) : block;
}

function toolCall(call: Value): ValueMap {
  const inner = member(call, "function") ?? call;
  return objectOf({
    type: "tool_call",
    id: firstOf(call, "call_id", "id", "toolUseId"),
    name: member(inner, "name"),
    arguments: unwrapJson(firstOf(inner, "arguments", "input", "args") ?? null),
  });
}

function toolResponse(result: Maybe): ValueMap {
  return objectOf({
    type: "tool_call_response",
    id: firstOf(result, "tool_call_id", "call_id", "tool_use_id", "toolUseId", "id"),
    response: firstOf(result, "content", "output", "response") ?? null,
  });
}
