import type { Span } from "../../otlp/span.ts";
import type { Schema } from "../schema.ts";
import { counts, inside } from "../sources.ts";

const TYPE_BY_KEY: [RegExp, string][] = [
  [/^lk\.retry_count$/, "LLM"],
  [/^lk\.function_tool\./, "TOOL"],
  [/^lk\.(?:agent_name|instructions|generation_id)$/, "AGENT"],
  [
    /^lk\.(?:tts|input_text$|user_transcript$|transcript_confidence$|transcription_delay$)/,
    "UNKNOWN",
  ],
];

function ownKeys(span: Span): string[] {
  return [...span.attributes.keys()].filter((key) => key.startsWith("lk."));
}

/** LiveKit gives no span type, so we infer it from a model, or else from the first known key. */
function typeOf(span: Span): string | undefined {
  for (const key of ownKeys(span)) {
    if (span.attributes.has("gen_ai.request.model")) return "LLM";
    const match = TYPE_BY_KEY.find(([pattern]) => pattern.test(key));
    if (match) return match[1];
  }
  return undefined;
}

/** LiveKit puts messages, models and the main token counts in GenAI keys and events. */
export const liveKit: Schema = {
  type: [typeOf],
  inputs: [
    "lk.user_input",
    "lk.user_transcript",
    "lk.chat_ctx",
    "lk.input_text",
    "lk.function_tool.arguments",
  ],
  outputs: ["lk.response.text", "lk.response.function_calls", "lk.function_tool.output"],
  tools: ["lk.function_tools"],
  messageFormat: [(span) => (ownKeys(span).length > 0 ? "livekit" : undefined)],
  usage: [
    counts({
      inputTokens: [inside("lk.llm_metrics", "prompt_tokens")],
      outputTokens: [inside("lk.llm_metrics", "completion_tokens")],
      cacheReadTokens: [inside("lk.llm_metrics", "prompt_cached_tokens")],
    }),
  ],
};
