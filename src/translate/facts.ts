import { limits } from "../limits.ts";
import type { Span } from "../otlp/span.ts";
import { member, type Value } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";
import { cut } from "../text.ts";
import { type Cost, costFromDollars } from "./cost.ts";
import { firstOf, type Schema, type Source } from "./schema.ts";
import { schemas } from "./schemas/index.ts";
import { NO_USAGE, normalizeUsage, USAGE_KEYS, type Usage } from "./usage.ts";

// What a span says about itself, whichever schema it says it in.

type ListedFact = Exclude<keyof Schema, "usage" | "cost">;

function sourcesOf(fact: ListedFact): Source[] {
  return schemas.flatMap((schema) => schema[fact] ?? []);
}

function contentFact(fact: ListedFact): (span: Span) => Value | undefined {
  const sources = sourcesOf(fact);
  return (span) => firstOf(span, sources, unlessEmpty);
}

function textFact(fact: ListedFact, maxChars: number): (span: Span) => string | null {
  const sources = sourcesOf(fact);
  return (span) => firstOf(span, sources, (value) => asText(value, maxChars)) ?? null;
}

export const inputsOf = contentFact("inputs");
export const outputsOf = contentFact("outputs");
export const toolsOf = contentFact("tools");
export const messageFormatOf = textFact("messageFormat", limits.nameChars);
export const providerOf = textFact("provider", limits.nameChars);
export const sessionOf = textFact("session", limits.keyChars);
export const userOf = textFact("user", limits.keyChars);

const typeSources = sourcesOf("type");
const statedModelOf = textFact("model", limits.nameChars);

export function typeOf(span: Span): string | null {
  let fallback: string | null = null;
  const type = firstOf(span, typeSources, (value) => {
    // UNKNOWN is what SDKs write by default, so another schema may know better.
    if (value !== "UNKNOWN") return asText(value, limits.nameChars);
    fallback = value;
    return undefined;
  });
  return type ?? fallback;
}

/** `isCall` allows a look inside the inputs and outputs, where a tool's `model` means otherwise. */
export function modelOf(span: Span, isCall: boolean): string | null {
  const stated = statedModelOf(span);
  if (stated !== null || !isCall) return stated;
  const inContent = member(inputsOf(span), "model") ?? member(outputsOf(span), "model");
  return (typeof inContent === "string" && cut(inContent, limits.nameChars)) || null;
}

/** One schema supplies all the counts, since two may disagree on what the input includes. */
export function usageOf(span: Span): Usage {
  for (const { usage: sources } of schemas) {
    const reports = (key: keyof Usage): boolean =>
      firstOf(span, sources?.[key], asCount) !== undefined;
    if (!reports("inputTokens") && !reports("outputTokens") && !reports("totalTokens")) continue;
    const usage = { ...NO_USAGE };
    for (const key of USAGE_KEYS) usage[key] = firstOf(span, sources?.[key], asCount) ?? null;
    return normalizeUsage(usage);
  }
  return NO_USAGE;
}

/** The cost that the sender states, which beats any price list. */
export function statedCostOf(span: Span): Cost | undefined {
  for (const { cost } of schemas) {
    const input = firstOf(span, cost?.input, asAmount);
    const output = firstOf(span, cost?.output, asAmount);
    const total = firstOf(span, cost?.total, asAmount);
    if ((input ?? output ?? total) !== undefined) return costFromDollars(input, output, total);
  }
  return undefined;
}

function unlessEmpty(value: Value): Value | undefined {
  const isEmpty =
    value === "" ||
    (Array.isArray(value) && value.length === 0) ||
    (value instanceof Map && value.size === 0);
  return isEmpty ? undefined : value;
}

function asText(value: Value, maxChars: number): string | undefined {
  // An SDK that JSON-encodes its attributes writes a missing value as "null".
  if (value === "null") return undefined;
  return cut(valueAsText(value, maxChars), maxChars) || undefined;
}

/** A number that is not negative, however it is spelled: `25`, `25.0` or `"25"`. */
function asAmount(value: Value): number | undefined {
  const isNumeric =
    typeof value === "bigint" ||
    typeof value === "number" ||
    (typeof value === "string" && value.trim() !== "");
  const amount = isNumeric ? Number(value) : Number.NaN;
  // Anything larger is a marker or a mistake, and would make sums inexact.
  return amount >= 0 && amount <= 1e12 ? amount : undefined;
}

function asCount(value: Value): number | undefined {
  const amount = asAmount(value);
  return Number.isInteger(amount) ? amount : undefined;
}
