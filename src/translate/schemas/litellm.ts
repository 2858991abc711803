import type { Span } from "../../otlp/span.ts";
import type { Schema } from "../schema.ts";
import { given, inside, mapped } from "../sources.ts";

/**
 * The proxy's newer exporter copies the model to the other spans of a request, such as a database
 * query. They need a type, or they would be taken for model calls.
 */
function stepOfRequest({ attributes }: Span): string | undefined {
  const isCall = attributes.has("llm.request.type") || attributes.has("gen_ai.operation.name");
  return isCall ? undefined : "CHAIN";
}

/** What the two OpenTelemetry exporters of LiteLLM's proxy add to the GenAI keys. */
export const liteLlm: Schema = {
  owns: ({ attributes }) =>
    attributes.has("litellm.call_id") || attributes.has("litellm.provider.model"),
  type: [
    mapped("llm.request.type", { aembedding: "EMBEDDING", arerank: "RERANKER" }),
    given("GUARDRAIL", "litellm.guardrail.name"),
    stepOfRequest,
  ],
  user: [
    "litellm.end_user.id",
    "litellm.metadata.user_api_key_end_user_id",
    "metadata.user_api_key_end_user_id",
    "llm.user",
  ],
  cost: { total: ["litellm.cost.total", inside("hidden_params", "response_cost")] },
};
