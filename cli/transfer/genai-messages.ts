import { asList } from "../../src/messages/members.ts";
import type { Part, Side } from "../../src/messages/model.ts";
import { imageUrlOf } from "../../src/messages/parts.ts";
import { allMessages } from "../../src/messages/providers.ts";
import { member, objectOf, type Value } from "../../src/otlp/value.ts";
import { unwrapJson } from "../../src/otlp/value-json.ts";

// This file writes what src/messages reads in the form of OpenTelemetry's GenAI conventions. That
// reader returns pieces of its input as `unknown`. The input here is a `Value`, so its pieces can
// safely be cast back to one.

/** The result is empty if the format is not known, and the caller then keeps the original. */
export function genAiMessages(value: Value | undefined, side: Side): Value[] {
  return allMessages(value, side).map(({ role, parts, finishReason }) =>
    objectOf({ role, parts: parts.map(genAiPart), finish_reason: finishReason as Value }),
  );
}

/** Media and unknown parts mostly stay as they were sent, which the conventions allow. */
export function genAiPart(part: Part): Value {
  if (part.source !== undefined || part.kind === "media") {
    const uri = imageUrlOf(part.source);
    return uri ? objectOf({ type: "uri", modality: "image", uri }) : (part.source as Value);
  }
  if ("text" in part) return objectOf({ type: part.kind, content: part.text });
  const value = (part.value ?? null) as Value;
  if (part.kind === "data") return value;
  return part.kind === "call"
    ? objectOf({ type: "tool_call", id: part.id, name: part.name, arguments: unwrapJson(value) })
    : objectOf({ type: "tool_call_response", id: part.id, response: value });
}

/** MLflow keeps a tool's definition in OpenAI's nested form, and the conventions want it flat. */
export function genAiTools(tools: Value | undefined): Value[] {
  return (asList(tools) as Value[]).map((tool) => {
    const inner = member(tool, "function");
    return inner instanceof Map ? new Map<string, Value>([["type", "function"], ...inner]) : tool;
  });
}
