import { type Fields, isFields } from "../lib/json.ts";
import { firstText, listOf, type Message, type Part, type Side } from "./model.ts";
import { knownParts, toCalls, toParts, toReasoning, toResult, typeOf } from "./parts.ts";

const ROLES = new Map([
  ["human", "user"],
  ["request", "user"],
  ["ai", "assistant"],
  ["model", "assistant"],
  ["response", "assistant"],
  ["system", "system"],
  ["tool", "tool"],
]);

/** A list counts if most of it is messages. The others stay in their place, as data. */
export function toMessages(value: unknown, side: Side): Message[] | undefined {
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
  if (isFields(inner) && item.role === undefined) return toMessage(inner, side);
  const { parts } = item;
  if (Array.isArray(parts) && item.kind === "request") return pydanticRequest(item, parts);

  // Gemini may leave the role out.
  const hasParts = Array.isArray(parts) && parts.some((part) => isFields(part) && knownParts(part));
  const named = firstText(item.role)?.toLowerCase();
  const role = ROLES.get(named ?? typeOf(item)) ?? named ?? (hasParts ? side : undefined);
  if (role === undefined) return responsesItem(item);
  const content = parts ?? item.content ?? item.contents;
  const calls = toCalls(item.tool_calls ?? item.toolCalls ?? item.function_call);
  if (content === undefined && calls.length === 0 && !item.refusal) return undefined;

  const said = toParts(content ?? item.refusal);
  const isBareResult =
    /^(?:tool|function)$/.test(role) && !said.some(({ kind }) => kind === "result");
  if (isBareResult) return [{ role: "tool", parts: [toResult({ ...item, content })] }];
  const reasoning = toReasoning(item.reasoning_content ?? item.reasoning);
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
