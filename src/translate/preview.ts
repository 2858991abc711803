import { limits } from "../limits.ts";
import { member, type Value } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";
import { cut } from "../text.ts";

const ELLIPSIS = "...";
const TEXT_PART_TYPES: ReadonlySet<unknown> = new Set(["text", "input_text", "output_text"]);

/** A short text for a trace's request or response: what `role` said last, else the value itself. */
export function preview(value: Value | undefined, role: "user" | "assistant"): string | null {
  if (value === undefined) return null;
  const messages = messagesIn(value);
  const message = messages.findLast((item) => member(item, "role") === role) ?? messages.at(-1);
  const text = textOf(message) || valueAsText(value, limits.previewChars + 1);
  if (text.length <= limits.previewChars) return text.toWellFormed();
  return cut(text, limits.previewChars - ELLIPSIS.length) + ELLIPSIS;
}

function messagesIn(value: Value | undefined): Value[] {
  if (Array.isArray(value)) return value.filter((item) => member(item, "role") !== undefined);
  if (!(value instanceof Map)) return [];
  const choices = value.get("choices");
  const choice = Array.isArray(choices) ? member(choices[0], "message") : undefined;
  const places = [value.get("messages"), [choice ?? null], value.get("input"), value.get("output")];
  for (const place of places) {
    const messages = Array.isArray(place) ? messagesIn(place) : [];
    if (messages.length > 0) return messages;
  }
  return messagesIn(value.get("request"));
}

/** OpenAI and Anthropic put a message's parts in `content`; the GenAI conventions, in `parts`. */
function textOf(message: Value | undefined): string | undefined {
  const content = member(message, "content") ?? member(message, "parts");
  for (const part of Array.isArray(content) ? content : [content]) {
    const isText = TEXT_PART_TYPES.has(member(part, "type"));
    const text = isText ? (member(part, "text") ?? member(part, "content")) : part;
    if (typeof text === "string") return text;
  }
  return undefined;
}
