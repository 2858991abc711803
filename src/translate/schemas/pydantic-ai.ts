import type { Span } from "../../otlp/span.ts";
import { listOf, member, type Value } from "../../otlp/value.ts";
import type { Schema } from "../schema.ts";

/**
 * The span of an agent's run holds the whole history, answers included. Its input is the history up
 * to the user's last text.
 */
function conversationSoFar(span: Span): Value {
  const messages = listOf(span.attributes.get("pydantic_ai.all_messages"));
  const isUsersText = (message: Value): boolean =>
    member(message, "role") === "user" &&
    listOf(member(message, "parts")).some((part) => member(part, "type") === "text");
  return messages.slice(0, messages.findLastIndex(isUsersText) + 1);
}

/** What PydanticAI adds to the GenAI keys. */
export const pydanticAi: Schema = {
  owns: ({ scope }) => scope.name === "pydantic-ai",
  inputs: [conversationSoFar, "tool_arguments"],
  outputs: ["final_result", "tool_response"],
  cost: { total: ["operation.cost"] },
};
