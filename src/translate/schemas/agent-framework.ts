import type { Schema } from "../schema.ts";
import { counts } from "../sources.ts";

/**
 * Microsoft's Agent Framework uses the GenAI keys. But it passes on Gemini's output count, which
 * leaves thinking out, and it sends no total from which that could be seen.
 */
export const agentFramework: Schema = {
  owns: ({ scope, attributes }) =>
    scope.name === "agent_framework" && attributes.get("gen_ai.provider.name") === "gcp.gemini",
  usage: [
    counts({ outputTokens: ["gen_ai.usage.output_tokens"] }, { outputExcludesReasoning: true }),
  ],
};
