import type { Span } from "../../otlp/span.ts";
import type { Value } from "../../otlp/value.ts";
import type { Schema } from "../schema.ts";
import { counts, mapped } from "../sources.ts";

/** Spring AI passes on Anthropic's input count, and both that and its total leave the cache out. */
function anthropicInput({ scope, attributes }: Span): Value | undefined {
  const isAnthropics =
    scope.name === "org.springframework.boot" && attributes.get("gen_ai.system") === "anthropic";
  return isAnthropics ? attributes.get("gen_ai.usage.input_tokens") : undefined;
}

/**
 * Spring AI's model calls use the GenAI keys and the older `gen_ai.content.*` events, which
 * genai.ts reads. This schema has its other keys.
 */
export const springAi: Schema = {
  type: [
    mapped("gen_ai.operation.name", { embedding: "EMBEDDING" }),
    mapped("spring.ai.kind", { tool_call: "TOOL" }),
  ],
  inputs: ["spring.ai.tool.call.arguments"],
  outputs: ["spring.ai.tool.call.result"],
  session: ["spring.ai.chat.client.conversation.id"],
  usage: [counts({ inputTokens: [anthropicInput] }, { inputExcludesCache: true })],
};
