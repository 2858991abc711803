import { PbfWriter } from "pbf";
import { instructionsOf } from "../../src/messages/providers.ts";
import { MLFLOW_KEYS } from "../../src/model/span-keys.ts";
import { CHILDREN } from "../../src/otlp/decode.ts";
import { writeKeyValue } from "../../src/otlp/json-scalars.ts";
import type { Span } from "../../src/otlp/span.ts";
import {
  member,
  objectOf,
  splitKeyValue,
  type Value,
  type ValueMap,
} from "../../src/otlp/value.ts";
import { printValue, valueAsText } from "../../src/otlp/value-json.ts";
import { asField, Fields } from "../../src/otlp/wire.ts";
import { genAiMessages, genAiPart, genAiTools } from "./genai-messages.ts";

const NAME_FIELD = 5;
const ATTRIBUTE_FIELD = 9;

const OPERATIONS = new Map<unknown, string>([
  ["CHAT_MODEL", "chat"],
  ["LLM", "generate_content"],
  ["EMBEDDING", "embeddings"],
  ["TOOL", "execute_tool"],
  ["AGENT", "invoke_agent"],
]);

const isMlflows = (key: string): boolean =>
  key.startsWith("mlflow.") && !key.startsWith("mlflow.traceTag.");

const asText = (value: Value | undefined): string | undefined =>
  value === undefined || value === null ? undefined : valueAsText(value);

/** The conventions ask for JSON text in place of a structure, which a backend may not accept. */
const asJson = (list: Value[]): string | undefined =>
  list.length > 0 ? printValue(list) : undefined;

/**
 * Rewrites a span's `mlflow.*` attributes in OpenTelemetry's GenAI conventions. Every other field
 * keeps its bytes, and the sender's own `gen_ai.*` attributes are not replaced. Only `bytes` is
 * updated in the result, because an export writes nothing else.
 */
export function toGenAi(span: Span): Span {
  if (![...span.attributes.keys()].some(isMlflows)) return span;
  const added = genAiAttributes(span);
  const operation = added.get("gen_ai.operation.name");
  const subject = ["tool.name", "agent.name", "request.model"]
    .map((key) => added.get(`gen_ai.${key}`))
    .find(Boolean);
  const isRenamed = operation && subject && !span.attributes.has("gen_ai.operation.name");

  const writer = new PbfWriter();
  writer.writeStringField(NAME_FIELD, isRenamed ? `${operation} ${subject}` : span.name);
  for (const [key, value] of added) {
    if (value !== null && !span.attributes.has(key))
      writeKeyValue(writer, ATTRIBUTE_FIELD, key, value);
  }
  const body = Buffer.concat([...keptFields(span), writer.finish()]);
  return { ...span, bytes: asField(CHILDREN, body) };
}

function* keptFields({ bytes }: Span): Generator<Buffer> {
  const outer = new Fields(bytes);
  outer.next();
  for (const fields = outer.message(); fields.next(); ) {
    const isReplaced =
      fields.number === NAME_FIELD ||
      (fields.number === ATTRIBUTE_FIELD && isMlflows(splitKeyValue(fields.message())[0]));
    if (!isReplaced) yield fields.whole();
  }
}

function genAiAttributes({ attributes, name }: Span): ValueMap {
  const type = attributes.get(MLFLOW_KEYS.type);
  const inputs = attributes.get(MLFLOW_KEYS.inputs);
  const outputs = attributes.get(MLFLOW_KEYS.outputs);
  const usage = attributes.get(MLFLOW_KEYS.usage);
  const isChat = type === "CHAT_MODEL" || type === "LLM";
  const asked = isChat ? genAiMessages(inputs, "user") : [];
  const answered = isChat ? genAiMessages(outputs, "assistant") : [];
  const isTool = type === "TOOL";
  return objectOf({
    "gen_ai.operation.name": OPERATIONS.get(type),
    "gen_ai.request.model":
      attributes.get(MLFLOW_KEYS.model) ?? (isChat ? member(inputs, "model") : undefined),
    "gen_ai.provider.name": attributes.get(MLFLOW_KEYS.provider),
    "gen_ai.usage.input_tokens": member(usage, "input_tokens"),
    "gen_ai.usage.output_tokens": member(usage, "output_tokens"),
    "gen_ai.usage.cache_read.input_tokens": member(usage, "cache_read_input_tokens"),
    "gen_ai.usage.cache_creation.input_tokens": member(usage, "cache_creation_input_tokens"),
    "gen_ai.conversation.id": attributes.get("session.id"),
    "gen_ai.agent.name": type === "AGENT" ? name : undefined,
    "gen_ai.tool.definitions": asJson(genAiTools(attributes.get(MLFLOW_KEYS.tools))),
    "gen_ai.input.messages": asJson(asked),
    "gen_ai.output.messages": asJson(answered),
    "gen_ai.tool.name": isTool ? name : undefined,
    // The conventions have no place for other content, so it goes where OpenInference puts it.
    [isTool ? "gen_ai.tool.call.arguments" : "input.value"]:
      asked.length > 0 ? undefined : asText(inputs),
    [isTool ? "gen_ai.tool.call.result" : "output.value"]:
      answered.length > 0 ? undefined : asText(outputs),
    ...(isChat && callAttributes(inputs, outputs)),
  });
}

function callAttributes(
  request: Value | undefined,
  response: Value | undefined,
): Record<string, Value | undefined> {
  const stop = member(request, "stop") ?? member(request, "stop_sequences");
  const double = (key: string): Value | undefined => {
    const value = member(request, key);
    return typeof value === "bigint" ? Number(value) : value;
  };
  return {
    "gen_ai.system_instructions": asJson(instructionsOf(request).map(genAiPart)),
    "gen_ai.request.temperature": double("temperature"),
    "gen_ai.request.top_p": double("top_p"),
    "gen_ai.request.max_tokens": ["max_tokens", "max_completion_tokens", "max_output_tokens"]
      .map((key) => member(request, key))
      .find(Boolean),
    "gen_ai.request.stop_sequences": typeof stop === "string" ? [stop] : stop,
    "gen_ai.response.id": member(response, "id"),
    "gen_ai.response.model": member(response, "model"),
  };
}
