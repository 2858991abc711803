import type { Value } from "../../otlp/value.ts";
import { mapped, type Schema, type Source } from "../schema.ts";

/** Messages that older instrumentations put in span events, by event name and default role. */
function messageEvents(roles: Record<string, string>): Source {
  const roleOf = new Map(Object.entries(roles));
  return (span) =>
    span.events().flatMap(({ name, attributes }) => {
      const role = roleOf.get(name);
      const content = role && attributes.get("content");
      if (!role || !content) return [];
      return new Map<string, Value>([
        ["role", attributes.get("role") ?? role],
        ["content", content],
      ]);
    });
}

/** https://github.com/open-telemetry/semantic-conventions-genai */
export const genAi: Schema = {
  type: [
    mapped("gen_ai.operation.name", {
      chat: "CHAT_MODEL",
      text_completion: "LLM",
      generate_content: "LLM",
      response: "LLM",
      embeddings: "EMBEDDING",
      retrieval: "RETRIEVER",
      execute_tool: "TOOL",
      create_agent: "AGENT",
      invoke_agent: "AGENT",
      invoke_workflow: "WORKFLOW",
    }),
  ],
  inputs: [
    "gen_ai.input.messages",
    "gen_ai.tool.call.arguments",
    "gen_ai.retrieval.query.text",
    messageEvents({
      "gen_ai.system.message": "system",
      "gen_ai.user.message": "user",
      "gen_ai.assistant.message": "assistant",
      "gen_ai.tool.message": "tool",
    }),
  ],
  outputs: [
    "gen_ai.output.messages",
    "gen_ai.tool.call.result",
    "gen_ai.retrieval.documents",
    messageEvents({ "gen_ai.choice": "assistant" }),
  ],
  tools: ["gen_ai.tool.definitions"],
  model: ["gen_ai.response.model", "gen_ai.request.model"],
  provider: ["gen_ai.provider.name", "gen_ai.system"],
  session: ["gen_ai.conversation.id"],
  usage: {
    inputTokens: ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"],
    outputTokens: ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"],
    totalTokens: ["gen_ai.usage.total_tokens"],
    cacheReadTokens: [
      "gen_ai.usage.cache_read.input_tokens",
      "gen_ai.usage.cache_read_input_tokens",
      "gen_ai.usage.cache_read_tokens",
      "gen_ai.usage.cached_input_tokens",
      "gen_ai.usage.input_cached_tokens",
    ],
    cacheWriteTokens: [
      "gen_ai.usage.cache_write.input_tokens",
      "gen_ai.usage.cache_creation.input_tokens",
      "gen_ai.usage.cache_creation_input_tokens",
      "gen_ai.usage.input_tokens.cache_write",
    ],
  },
};
