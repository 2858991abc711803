import type { Span } from "../../otlp/span.ts";
import { listOf, member, objectOf, type Value } from "../../otlp/value.ts";
import { chatMessage, unflatten } from "../flattened.ts";
import type { Schema, Source } from "../schema.ts";
import { capitals, counts, mapped } from "../sources.ts";

/**
 * Reads a flattened list, and takes each item out of the keys that OpenInference wraps it in, such
 * as `tool` and `json_schema` in `llm.tools.0.tool.json_schema`.
 */
function items(span: Span, prefix: string, ...wrappers: string[]): Value[] {
  return unflatten(span, prefix).map((item) => wrappers.reduce(member, item) ?? null);
}

function messages(prefix: string): Source {
  return (span) =>
    items(span, prefix, "message").map((flat) => {
      const calls = listOf(member(flat, "tool_calls")).map((call) => member(call, "tool_call"));
      const message = chatMessage(flat, calls);
      const parts = listOf(message.get("contents")).map((part) => member(part, "message_content"));
      message.delete("contents");
      return parts.length > 0 ? message.set("content", parts.map(contentPart)) : message;
    });
}

function contentPart(part: Value | undefined): Value {
  const image = member(member(part, "image"), "image");
  return image === undefined ? (part ?? null) : objectOf({ type: "image_url", image_url: image });
}

/** Reads retrieved documents into the shape that MLflow's retrieval scorers expect. */
function documents(prefix: string): Source {
  return (span) =>
    items(span, prefix, "document").map((document) => {
      const own = member(document, "metadata");
      const score = objectOf({ score: member(document, "score") });
      return objectOf({
        page_content: member(document, "content"),
        id: member(document, "id"),
        metadata: new Map([...(own instanceof Map ? own : []), ...score]),
      });
    });
}

/** https://github.com/Arize-ai/openinference/blob/main/spec/semantic_conventions.md */
export const openInference: Schema = {
  type: [
    mapped("openinference.span.kind", {
      ...capitals("LLM", "TOOL", "CHAIN", "AGENT", "RETRIEVER", "EMBEDDING"),
      ...capitals("RERANKER", "GUARDRAIL", "EVALUATOR", "UNKNOWN"),
    }),
  ],
  inputs: [
    "input.value",
    messages("llm.input_messages."),
    (span) =>
      items(span, "embedding.embeddings.", "embedding", "text").filter((text) => text !== null),
  ],
  outputs: [
    "output.value",
    messages("llm.output_messages."),
    documents("retrieval.documents."),
    documents("reranker.output_documents."),
  ],
  tools: [(span) => items(span, "llm.tools.", "tool", "json_schema")],
  model: [
    "llm.response.model_name",
    "llm.model_name",
    "llm.request.model_name",
    "embedding.model_name",
  ],
  provider: ["llm.provider", "llm.system"],
  session: ["session.id"],
  user: ["user.id"],
  labels: ["tag.tags"],
  usage: [
    counts({
      inputTokens: ["llm.token_count.prompt"],
      outputTokens: ["llm.token_count.completion"],
      totalTokens: ["llm.token_count.total"],
      cacheReadTokens: ["llm.token_count.prompt_details.cache_read"],
      cacheWriteTokens: ["llm.token_count.prompt_details.cache_write"],
      reasoningTokens: ["llm.token_count.completion_details.reasoning"],
    }),
  ],
  cost: { input: ["llm.cost.prompt"], output: ["llm.cost.completion"], total: ["llm.cost.total"] },
};
