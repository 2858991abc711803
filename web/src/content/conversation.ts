import { findConversation } from "../../../src/messages/conversation.ts";
import { isObject } from "../../../src/messages/members.ts";
import type { Message, Side } from "../../../src/messages/model.ts";
import { asText, type Fields, unwrapJson } from "../lib/json.ts";

export interface Conversation {
  messages: Message[];
  /** What came beside the messages, such as a request's temperature. */
  rest: Fields;
}

/** Prepares a span's input or output for display as a chat. Returns undefined if it is not one. */
export function toConversation(given: unknown, side: Side): Conversation | undefined {
  const value = unwrapJson(given);
  const found = findConversation(value, side, unwrapJson);
  if (found === undefined) return undefined;
  const fields = Object.entries(isObject(value) ? value : {});
  const rest = fields.filter(([key, each]) => !found.keys.includes(key) && each !== null);
  return { messages: tidy(found.messages), rest: Object.fromEntries(rest) };
}

/** Makes the same exchange look the same in every format. */
function tidy(messages: Message[]): Message[] {
  const toolNames = new Map<string | undefined, string | undefined>();
  const tidied: Message[] = [];
  let instructions = "";
  for (const message of messages) {
    const parts = message.parts.filter((part) => part.kind !== "text" || part.text !== "");
    for (const part of parts) {
      if (part.kind === "call" || part.kind === "result") part.value = unwrapJson(part.value);
      // In most formats a result has only the ID of its call, so the tool's name comes from there.
      if (part.kind === "call" && part.id) toolNames.set(part.id, part.name);
      if (part.kind === "result") part.name ??= toolNames.get(part.id);
    }
    // Anthropic and Gemini send a tool's results as the user's turn.
    const isResults = parts.length > 0 && parts.every(({ kind }) => kind === "result");
    const role = isResults ? "tool" : message.role;
    // PydanticAI repeats the instructions in every request.
    if (role === "system" && asText(parts) === instructions) continue;
    if (role === "system") instructions = asText(parts);
    // OpenAI's Responses API lists the reasoning apart from the turn that it belongs to.
    const last = tidied.at(-1);
    if (last?.role === role && last.parts.at(-1)?.kind === "reasoning") last.parts.push(...parts);
    else tidied.push({ role, parts });
  }
  return tidied;
}
