import { asText, type Fields, isFields, unwrapJson } from "../lib/json.ts";
import { toMessages } from "./message.ts";
import { firstText, type Message, type Part, type Side } from "./model.ts";
import { toCalls, toParts, toReasoning } from "./parts.ts";

export interface Conversation {
  messages: Message[];
  /** What came beside the messages, such as a request's temperature. */
  rest: Fields;
}

interface Found {
  messages: Message[];
  /** The keys that they were read from. */
  keys: string[];
}

const LIST_KEYS =
  "messages contents choices candidates generations input output prompt message".split(" ");
const ONE_MESSAGE_KEYS = "role content contents parts tool_calls toolCalls function_call".split(
  " ",
);
const SYSTEM_KEYS = ["system", "instructions", "systemInstruction", "system_instruction"];

/** Undefined unless the value is a model's input or output. `side` speaks where no role is named. */
export function toConversation(given: unknown, side: Side): Conversation | undefined {
  const value = unwrapJson(given);
  if (!isFields(value)) {
    const messages = toMessages(value, side);
    return messages && { messages: tidy(messages), rest: {} };
  }
  const found = findMessages(value, side) ?? findBareText(value, side);
  if (found === undefined) return undefined;
  // An answer may echo its request's instructions, which are then no part of it.
  const systemKeys = side === "user" ? SYSTEM_KEYS : [];
  const config = isFields(value.config) ? value.config : {};
  const system = systemKeys.flatMap((key) => {
    const prompt = value[key] ?? config[key];
    return toParts(isFields(prompt) && prompt.parts ? prompt.parts : prompt);
  });
  const opening = system.length > 0 ? [{ role: "system", parts: system }] : [];
  const used = [...found.keys, ...systemKeys];
  const rest = Object.entries(value).filter(([key, each]) => !used.includes(key) && each !== null);
  return { messages: tidy([...opening, ...found.messages]), rest: Object.fromEntries(rest) };
}

function findMessages(value: Fields, side: Side): Found | undefined {
  for (const key of LIST_KEYS) {
    const messages = toMessages(unwrapJson(value[key]), side);
    if (messages !== undefined) return { keys: [key], messages };
  }
  const messages = toMessages(value, side);
  return messages && { keys: ONE_MESSAGE_KEYS, messages };
}

function findBareText(value: Fields, side: Side): Found | undefined {
  const said = (keys: string[], parts: Part[]): Found => ({
    keys,
    messages: [{ role: side, parts }],
  });
  if (side === "assistant") {
    // Vercel's answer.
    const parts = [...toParts(firstText(value.text)), ...toCalls(unwrapJson(value.toolCalls))];
    if (parts.length === 0) return undefined;
    return said(["text", "toolCalls", "reasoning"], [...toReasoning(value.reasoning), ...parts]);
  }
  // A bare prompt, as Vercel, Gemini and OpenAI's Responses take it.
  const keys = "model" in value ? ["prompt", "contents", "input"] : ["prompt"];
  const key = keys.find((each) => typeof value[each] === "string");
  return key === undefined ? undefined : said([key], toParts(value[key]));
}

/** Evens out what the formats do differently from one message to the next. */
function tidy(messages: Message[]): Message[] {
  const toolNames = new Map<string | undefined, string | undefined>();
  const tidied: Message[] = [];
  let instructions = "";
  for (const { role, parts } of messages) {
    // Most formats name only the call that a result answers.
    for (const part of parts) {
      if (part.kind === "call" && part.id) toolNames.set(part.id, part.name);
      if (part.kind === "result") part.name ??= toolNames.get(part.id);
    }
    // PydanticAI repeats the instructions in every request.
    if (role === "system" && asText(parts) === instructions) continue;
    if (role === "system") instructions = asText(parts);
    // OpenAI's Responses lists the reasoning apart from the turn that it belongs to.
    const last = tidied.at(-1);
    if (last?.role === role && last.parts.at(-1)?.kind === "reasoning") last.parts.push(...parts);
    else tidied.push({ role, parts });
  }
  return tidied;
}
