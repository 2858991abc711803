import type { Span } from "../otlp/span.ts";
import { inputsOf, outputsOf } from "./facts.ts";
import { firstOf, type Source } from "./schema.ts";
import { inside } from "./sources.ts";

/** The tiers that have rates of their own in the public list. Any other has the standard ones. */
const PRICED_TIERS = ["priority", "fast", "flex", "batch"];

/** The response comes first, because a provider may serve a call in another tier than was asked. */
const SOURCES: Source[] = [
  "openai.response.service_tier",
  "gen_ai.openai.response.service_tier",
  inside(outputsOf, "service_tier"),
  // Anthropic reports the tier with the usage.
  inside(outputsOf, "usage", "service_tier"),
  "openai.request.service_tier",
  "gen_ai.openai.request.service_tier",
  inside("llm.invocation_parameters", "service_tier"),
  inside(inputsOf, "service_tier"),
];

/** The tier in which a model call was served, or null for the standard one. */
export function serviceTierOf(span: Span): string | null {
  // Looking in the bytes spares most calls the parsing of their inputs and outputs.
  if (!span.bytes.includes("_tier")) return null;
  const tier = firstOf(span, SOURCES, (value) => (typeof value === "string" ? value : undefined));
  return PRICED_TIERS.find((each) => each === tier) ?? null;
}
