import { type Fields, isFields, unwrapJson } from "../lib/json.ts";
import { firstText, listOf, type Message, type Part } from "./model.ts";
import { knownParts, toCall, toParts, toResult, typeOf } from "./parts.ts";

export interface Conversation {
  messages: Message[];
  /** What came beside the messages, such as a request's temperature. */
  rest: Fields;
}

export type Side = "user" | "assistant";

const MESSAGE_KEYS = [
  ...["messages", "contents", "choices", "candidates", "generations"],
  ...["input", "output", "prompt", "message", "content"],
];
const SYSTEM_KEYS = ["system", "instructions", "systemInstruction", "system_instruction"];
const ROLES = new Map([
  ["human", "user"],
  ["request", "user"],
  ["ai", "assistant"],
  ["model", "assistant"],
  ["response", "assistant"],
  ["system", "system"],
  ["tool", "tool"],
]);

/** Undefined unless the value is a model's input or output. `side` speaks where no role is named. */
export function toConversation(given: unknown, side: Side): Conversation | undefined {
  const value = unwrapJson(given);
  const whole = toMessages(value, side);
  if (whole !== undefined) return { messages: withToolNames(whole), rest: {} };
  if (!isFields(value)) return undefined;

  const found = findMessages(value, side);
  if (found === undefined) return undefined;
  const config = isFields(value.config) ? value.config : {};
  const system = SYSTEM_KEYS.flatMap((key) => {
    const prompt = value[key] ?? config[key];
    return toParts(isFields(prompt) && prompt.parts ? prompt.parts : prompt);
  });
  const opening = system.length > 0 ? [{ role: "system", parts: system }] : [];
  const used = [...found.keys, ...SYSTEM_KEYS];
  const rest = Object.entries(value).filter(([key, each]) => !used.includes(key) && each !== null);
  return {
    messages: withToolNames([...opening, ...found.messages]),
    rest: Object.fromEntries(rest),
  };
}

function findMessages(
  value: Fields,
  side: Side,
): { keys: string[]; messages: Message[] } | undefined {
  for (const key of MESSAGE_KEYS) {
    const messages = toMessages(unwrapJson(value[key]), side);
    if (messages !== undefined) return { keys: [key], messages };
  }
  const said = (keys: string[], parts: Part[]) =>
    parts.length > 0 ? { keys, messages: [{ role: side, parts }] } : undefined;
  // Vercel's answer.
  if (side === "assistant") {
    const parts = [...toParts(firstText(value.text)), ...callsIn(unwrapJson(value.toolCalls))];
    return said(["text", "toolCalls"], parts);
  }
  // A bare prompt, as Vercel, Gemini and OpenAI's Responses take it.
  const keys = "model" in value ? ["prompt", "contents", "input"] : ["prompt"];
  const key = keys.find((each) => typeof value[each] === "string");
  return key === undefined ? undefined : said([key], toParts(value[key]));
}

/** A list counts if most of it is messages. The others stay in their place, as data. */
function toMessages(value: unknown, side: Side): Message[] | undefined {
  const items = listOf(value).flat();
  const read = items.map((item) => (isFields(item) ? toMessage(item, side) : undefined));
  const known = read.filter(Boolean).length;
  if (known === 0 || known < items.length / 2) return undefined;
  return read.flatMap((each, at) => each ?? { role: side, parts: toParts([items[at]]) });
}

function toMessage(item: Fields, side: Side): Message[] | undefined {
  // A choice, a candidate, or one of LangChain's serialised messages.
  const isCandidate = isFields(item.content) && "parts" in item.content;
  const inner = isCandidate ? item.content : (item.message ?? item.delta ?? item.kwargs);
  if (isFields(inner) && item.role === undefined) {
    return Object.keys(item).some((key) => key === "usage" || key === "model")
      ? undefined
      : toMessage(inner, side);
  }
  const { parts } = item;
  if (Array.isArray(parts) && item.kind === "request") return pydanticRequest(item, parts);

  const named = firstText(item.role)?.toLowerCase();
  const role =
    ROLES.get(named ?? typeOf(item)) ?? named ?? (Array.isArray(parts) ? side : undefined);
  if (role === undefined) return responsesItem(item);
  const content = parts ?? item.content ?? item.contents;
  const calls = callsIn(item.tool_calls ?? item.toolCalls ?? item.function_call);
  if (content === undefined && calls.length === 0 && !item.refusal) return undefined;

  const said = toParts(content ?? item.refusal);
  const isBareResult =
    /^(?:tool|function)$/.test(role) && !said.some(({ kind }) => kind === "result");
  if (isBareResult) return [{ role: "tool", parts: [toResult({ ...item, content })] }];
  const thought = firstText(item.reasoning_content, item.reasoning);
  const reasoning: Part[] = thought ? [{ kind: "reasoning", text: thought }] : [];
  return [spoken(role, [...reasoning, ...said, ...calls])];
}

/** Anthropic and Gemini send a tool's results as the user's turn. */
function spoken(role: string, parts: Part[]): Message {
  const isResults = parts.length > 0 && parts.every(({ kind }) => kind === "result");
  return { role: isResults ? "tool" : role, parts };
}

/** PydanticAI puts the system's, the user's and tools' parts in one request. */
function pydanticRequest({ instructions }: Fields, parts: unknown[]): Message[] {
  const own = parts.map((part) =>
    spoken(isFields(part) && typeOf(part) === "system_prompt" ? "system" : "user", toParts([part])),
  );
  return instructions ? [spoken("system", toParts(instructions)), ...own] : own;
}

/** OpenAI's Responses lists calls, results and reasoning beside the messages, without a role. */
function responsesItem(item: Fields): Message[] | undefined {
  const isItem = /^(?:reasoning|\w+_call(?:_output)?)$/.test(typeOf(item));
  const parts = isItem ? knownParts(item) : undefined;
  return parts && [spoken("assistant", parts)];
}

function callsIn(value: unknown): Part[] {
  return listOf(value).map((call) =>
    isFields(call) ? toCall(call) : { kind: "data", value: call },
  );
}

/** Most formats name only the call that a result answers. */
function withToolNames(messages: Message[]): Message[] {
  const names = new Map<string | undefined, string | undefined>();
  for (const part of messages.flatMap(({ parts }) => parts)) {
    if (part.kind === "call" && part.id) names.set(part.id, part.name);
    if (part.kind === "result") part.name ??= names.get(part.id);
  }
  return messages;
}
