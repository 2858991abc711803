import { limits } from "../model/limits.ts";
import { cut } from "../model/text.ts";
import { member, type Value } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";
import { listOf } from "./sources.ts";

const ELLIPSIS = "...";
/** Gemini's parts have no type. */
const TEXT_PART_TYPES: ReadonlySet<unknown> = new Set([
  "text",
  "input_text",
  "output_text",
  undefined,
]);

/** A short text for a trace's request or response: what `role` said last, else the value itself. */
export function preview(value: Value | undefined, role: "user" | "assistant"): string | null {
  if (value === undefined) return null;
  const messages = messagesIn(value);
  const message = messages.findLast((item) => member(item, "role") === role) ?? messages.at(-1);
  const plain = member(value, role === "user" ? "prompt" : "text");
  const text =
    textOf(message) ||
    (typeof plain === "string" && plain) ||
    valueAsText(value, limits.previewChars + 1);
  if (text.length <= limits.previewChars) return text.toWellFormed();
  return cut(text, limits.previewChars - ELLIPSIS.length) + ELLIPSIS;
}

function isMessage(value: Value | undefined): value is Value {
  return member(value, "role") !== undefined;
}

/** Where OpenAI's, Anthropic's and Gemini's requests and responses keep their messages. */
function messagesIn(value: Value | undefined): Value[] {
  if (!(value instanceof Map)) return listOf(value).filter(isMessage);
  const firstOfMany = (list: string, key: string): Value[] => [
    member(listOf(value.get(list))[0], key) ?? null,
  ];
  const places = [
    ...["messages", "input", "output", "contents"].map((key) => listOf(value.get(key))),
    firstOfMany("choices", "message"),
    firstOfMany("candidates", "content"),
    [value],
  ];
  const found = places
    .map((place) => place.filter(isMessage))
    .find((messages) => messages.length > 0);
  return found ?? messagesIn(value.get("request"));
}

/** OpenAI and Anthropic put a message's parts in `content`; Gemini and GenAI, in `parts`. */
function textOf(message: Value | undefined): string | undefined {
  const content = member(message, "content") ?? member(message, "parts");
  for (const part of Array.isArray(content) ? content : [content]) {
    const isText =
      part instanceof Map && TEXT_PART_TYPES.has(part.get("type")) && !part.get("thought");
    const text = isText ? (part.get("text") ?? part.get("content")) : part;
    if (typeof text === "string") return text;
  }
  return undefined;
}
