import { crc32 } from "node:zlib";
import type { Cost } from "../model/cost.ts";
import { limits } from "../model/limits.ts";
import type { SpanSummary } from "../model/span.ts";
import { cut } from "../model/text.ts";
import type { CallUsage } from "../model/usage.ts";
import type { Span } from "../otlp/span.ts";
import { audioInAttributes } from "./audio-tokens.ts";
import { modelOf, providerOf, responseIdOf, statedCostOf, typeOf, usageOf } from "./facts.ts";
import type { PriceList } from "./pricing.ts";
import type { Tiered } from "./rates.ts";
import { serviceTierOf } from "./service-tier.ts";
import { type UsageHint, usageHintOf } from "./usage-hint.ts";

export const MODEL_CALL_TYPES: ReadonlySet<string | null> = new Set([
  "LLM",
  "CHAT_MODEL",
  "EMBEDDING",
]);
const MAX_INT64 = 2n ** 63n - 1n;

export interface Summary extends SpanSummary, CallUsage, Tiered {
  usageHint: UsageHint | null;
  /** Only the roll-up sets this. */
  reported: null;
}

export function summarizeSpan(span: Span): Summary {
  const type = typeOf(span);
  const usage = usageOf(span);
  if (usage.totalTokens) usage.audio ??= audioInAttributes(span) ?? null;
  const isCall = MODEL_CALL_TYPES.has(type) || usage.totalTokens !== null;
  const responseId = isCall ? responseIdOf(span) : null;
  const { startNs, endNs } = timesOf(span);
  // V8 turns an object into a slow hash table if more than twelve fields follow a spread.
  return {
    spanId: span.spanId,
    parentId: span.parentId || null,
    name: cut(span.name, limits.nameChars),
    type,
    status: span.status,
    startNs,
    endNs,
    model: modelOf(span, isCall),
    provider: providerOf(span),
    serviceTier: isCall ? serviceTierOf(span) : null,
    responseHash: responseId === null ? null : hashResponseId(responseId),
    usageHint: usageHintOf(span, isCall && usage.totalTokens === null),
    reported: null,
    ...usage,
  };
}

export function timesOf(span: Span): Pick<SpanSummary, "startNs" | "endNs"> {
  const startNs = fitTime(span.startNs || span.endNs);
  const endNs = fitTime(span.endNs);
  // biome-ignore lint/complexity/useMathMinMax: Math.max throws on a bigint
  return { startNs, endNs: endNs > startNs ? endNs : startNs };
}

/**
 * A response's ID is stored as a hash, which is a tenth of the size. 32 bits are enough, because
 * hashes are compared only within a trace, among calls that overlap in time, or among the latest
 * traces.
 */
export function hashResponseId(id: string): number {
  return crc32(id) | 0;
}

export function costOf(
  span: Span,
  summary: Summary,
  prices: PriceList,
): Cost & { costIsStated: boolean } {
  const stated = statedCostOf(span);
  const cost = stated ? prices.completeStated(summary, stated) : prices.price(summary);
  return { ...cost, costIsStated: stated !== undefined };
}

/** Tells a call to a model from an agent or chain that repeats its calls' usage. */
export function isModelCall({ type, model }: Pick<SpanSummary, "type" | "model">): boolean {
  return MODEL_CALL_TYPES.has(type) || (model !== null && (type === null || type === "UNKNOWN"));
}

/**
 * A time too large for SQLite's integers (after the year 2262) is really a negative number that was
 * sent as unsigned. It is treated as unset.
 */
function fitTime(ns: bigint): bigint {
  return ns > MAX_INT64 ? 0n : ns;
}
