import { mapped, type Schema } from "../schema.ts";

const SAME_NAMED_TYPES = [
  "LLM",
  "TOOL",
  "CHAIN",
  "AGENT",
  "RETRIEVER",
  "EMBEDDING",
  "RERANKER",
  "GUARDRAIL",
  "EVALUATOR",
  "UNKNOWN",
];

/** https://github.com/Arize-ai/openinference/blob/main/spec/semantic_conventions.md */
export const openInference: Schema = {
  type: [
    mapped(
      "openinference.span.kind",
      Object.fromEntries(SAME_NAMED_TYPES.map((type) => [type, type])),
    ),
  ],
  inputs: ["input.value"],
  outputs: ["output.value"],
  model: [
    "llm.response.model_name",
    "llm.model_name",
    "llm.request.model_name",
    "embedding.model_name",
  ],
  provider: ["llm.provider"],
  session: ["session.id"],
  user: ["user.id"],
  usage: {
    inputTokens: ["llm.token_count.prompt"],
    outputTokens: ["llm.token_count.completion"],
    totalTokens: ["llm.token_count.total"],
    cacheReadTokens: ["llm.token_count.prompt_details.cache_read"],
    cacheWriteTokens: ["llm.token_count.prompt_details.cache_write"],
  },
  cost: { input: ["llm.cost.prompt"], output: ["llm.cost.completion"], total: ["llm.cost.total"] },
};
