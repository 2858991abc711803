import type { Schema } from "../schema.ts";
import { mapped } from "../sources.ts";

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
};
