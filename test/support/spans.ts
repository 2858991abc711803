// Builds OTLP/JSON from plain values, and reads MLflow's typed values back into them.

import { seededRandom } from "../../bench/prose.ts";

/** 2026-02-01, with nanoseconds that a double cannot hold. */
export const START_NS = 1_769_904_000_000_000_001n;

export const traceId = (number) => number.toString(16).padStart(32, "0");
export const spanId = (number) => number.toString(16).padStart(16, "0");

/** Marks a value that is already an OTLP `AnyValue`. */
export class Typed {
  constructor(value) {
    this.value = value;
  }
}

function anyValue(value) {
  if (value instanceof Typed) return value.value;
  if (value === null) return {};
  if (typeof value === "string") return { stringValue: value };
  if (typeof value === "boolean") return { boolValue: value };
  if (typeof value === "bigint" || Number.isInteger(value)) return { intValue: String(value) };
  if (typeof value === "number") return { doubleValue: value };
  if (Array.isArray(value)) return { arrayValue: { values: value.map(anyValue) } };
  return { kvlistValue: { values: keyValues(value) } };
}

export function keyValues(attributes) {
  return Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) }));
}

/** `start` and `end` are milliseconds after `START_NS`. */
export function span({
  trace = 1,
  id = 1,
  parent,
  start = id,
  end = start + 10,
  attributes = {},
  ...rest
} = {}) {
  return {
    traceId: traceId(trace),
    spanId: spanId(id),
    parentSpanId: parent ? spanId(parent) : undefined,
    name: `span ${id}`,
    startTimeUnixNano: String(START_NS + BigInt(start) * 1_000_000n),
    endTimeUnixNano: String(START_NS + BigInt(end) * 1_000_000n),
    attributes: keyValues(attributes),
    ...rest,
  };
}

export function request(spans, resource = { "service.name": "test" }) {
  const scopeSpans = [{ scope: { name: "tests" }, spans }];
  return { resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans }] };
}

/** The attributes of a GenAI model call. */
export function chat(input, output, model = "gpt-4o-mini") {
  return {
    "gen_ai.operation.name": "chat",
    ...(model && { "gen_ai.request.model": model }),
    "gen_ai.usage.input_tokens": input,
    "gen_ai.usage.output_tokens": output,
  };
}

/** Like an image, it hardly compresses. */
export function noise(chars) {
  const random = seededRandom(chars);
  const words = Uint32Array.from({ length: Math.ceil(chars / 5) }, () => random() * 2 ** 32);
  return Buffer.from(words.buffer).toString("base64").slice(0, chars);
}

function plainValue(value = {}) {
  if (value.kvlist_value) return plainAttributes(value.kvlist_value.values);
  if (value.array_value) return (value.array_value.values ?? []).map(plainValue);
  return Object.values(value)[0] ?? null;
}

export function plainAttributes(list = []) {
  return Object.fromEntries(list.map(({ key, value }) => [key, plainValue(value)]));
}

export const usageOf = (info) => JSON.parse(info.trace_metadata["mlflow.trace.tokenUsage"] ?? null);
export const costOf = (info) => JSON.parse(info.trace_metadata["mlflow.trace.cost"] ?? null);
export const locationOf = (info) => info.tags["mlflow.trace.spansLocation"];

/** A trace as it must read wherever its spans are. */
export function apartFromLocation({ trace_info, spans }) {
  const { "mlflow.trace.spansLocation": _, ...tags } = trace_info.tags;
  return { trace_info: { ...trace_info, tags }, spans };
}
