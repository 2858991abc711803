import type { Span } from "../../otlp/span.ts";
import { member, type Value } from "../../otlp/value.ts";
import { providerUsage } from "../provider-usage.ts";
import type { Schema } from "../schema.ts";
import { capitals, counts, inside, mapped } from "../sources.ts";

const SUBTYPE = "genkit:metadata:subtype";

/** Only a model's own span is read for usage, because the spans above it repeat its response. */
function response({ attributes }: Span): Value | undefined {
  return attributes.get(SUBTYPE) === "model" ? attributes.get("genkit:output") : undefined;
}

/** A response also holds its request and the provider's raw reply. The answer is its message. */
function answer(span: Span): Value | undefined {
  const output = span.attributes.get("genkit:output");
  return member(output, "finishReason") === undefined ? undefined : member(output, "message");
}

/** A model's name is `plugin/model`, unless the app defined the model itself. */
function modelName({ attributes }: Span): { plugin?: string; model?: string } {
  const subtype = attributes.get(SUBTYPE);
  const name = attributes.get("genkit:name");
  if ((subtype !== "model" && subtype !== "embedder") || typeof name !== "string") return {};
  const slash = name.indexOf("/");
  return slash < 0
    ? { model: name }
    : { plugin: name.slice(0, slash), model: name.slice(slash + 1) };
}

export const genkit: Schema = {
  owns: (span) => span.attributes.has("genkit:type"),
  type: [
    mapped(SUBTYPE, {
      ...capitals("tool", "agent", "retriever", "reranker", "evaluator"),
      "tool.v2": "TOOL",
      model: "CHAT_MODEL",
      embedder: "EMBEDDING",
      flow: "WORKFLOW",
    }),
    () => "CHAIN",
  ],
  inputs: ["genkit:input"],
  outputs: [answer, "genkit:output"],
  tools: [inside((span) => response(span) && span.attributes.get("genkit:input"), "tools")],
  model: [(span) => modelName(span).model],
  provider: [(span) => modelName(span).plugin],
  responseId: [inside(response, "raw", "id")],
  session: ["genkit:metadata:agent:sessionId"],
  usage: [
    // The plugins for OpenAI and Anthropic leave the cache out of Genkit's own counts, so the
    // provider's reply comes first.
    providerUsage(inside(response, "raw", "usage")),
    providerUsage(inside(response, "custom", "usageMetadata")),
    counts({
      inputTokens: [inside(response, "usage", "inputTokens")],
      outputTokens: [inside(response, "usage", "outputTokens")],
      totalTokens: [inside(response, "usage", "totalTokens")],
      cacheReadTokens: [inside(response, "usage", "cachedContentTokens")],
      reasoningTokens: [inside(response, "usage", "thoughtsTokens")],
    }),
  ],
};
