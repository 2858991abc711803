import type { Span } from "../../otlp/span.ts";
import type { Value } from "../../otlp/value.ts";
import type { Schema } from "../schema.ts";
import { counts } from "../sources.ts";

const TURN_USAGE = "codex.turn.token_usage";

function typeOf({ attributes }: Span): string | undefined {
  if (attributes.has("codex.usage.total_tokens")) return "LLM";
  // An interrupted turn may have no usage.
  const isTurn =
    attributes.has("codex.turn.token_usage.input_tokens") ||
    attributes.has("codex.turn.reasoning_effort");
  return isTurn ? "AGENT" : undefined;
}

/** Codex calls a conversation a thread. OpenTelemetry has the same key for a thread's number. */
function conversationOf({ attributes }: Span): Value | undefined {
  const id = attributes.get("thread.id");
  return typeof id === "string" && !/^\d+$/.test(id) ? id : undefined;
}

/**
 * A turn's span names the model and sums the usage. Each response below it has its main counts
 * under the GenAI keys and names no model, so it is priced by the turn's.
 */
export const codex: Schema = {
  owns: (span) => typeOf(span) !== undefined,
  type: [typeOf],
  model: ["model"],
  session: [conversationOf],
  usage: [
    counts({
      inputTokens: [`${TURN_USAGE}.input_tokens`],
      outputTokens: [`${TURN_USAGE}.output_tokens`],
      totalTokens: [`${TURN_USAGE}.total_tokens`, "codex.usage.total_tokens"],
      cacheReadTokens: [`${TURN_USAGE}.cached_input_tokens`],
      cacheWriteTokens: [`${TURN_USAGE}.cache_write_input_tokens`],
      reasoningTokens: [
        `${TURN_USAGE}.reasoning_output_tokens`,
        "codex.usage.reasoning_output_tokens",
      ],
    }),
  ],
};
