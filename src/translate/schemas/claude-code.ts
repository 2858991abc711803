import type { Span } from "../../otlp/span.ts";
import { objectOf, type Value } from "../../otlp/value.ts";
import { firstOf, type Schema, type Source } from "../schema.ts";
import { counts, inEvent } from "../sources.ts";
import { unlessEmpty } from "../values.ts";

const TYPES = { interaction: "AGENT", llm_request: "LLM", tool: "TOOL" };

/** Some releases of Claude Code prefix `span.type` with `claude_code.`, and some do not. */
const typeByName = new Map<unknown, string>(
  Object.entries(TYPES).flatMap(([name, type]) => [
    [name, type],
    [`claude_code.${name}`, type],
  ]),
);

function typeOf(span: Span): string | undefined {
  return typeByName.get(span.attributes.get("span.type"));
}

/** Claude Code writes `<REDACTED>` in place of content, unless its user has switched content on. */
function shown(span: Span, ...sources: Source[]): Value | undefined {
  return firstOf(span, sources, (value) =>
    value === "<REDACTED>" ? undefined : unlessEmpty(value),
  );
}

function on(type: string, ...sources: Source[]): Source {
  return (span) => (typeOf(span) === type ? shown(span, ...sources) : undefined);
}

function toolDetails(span: Span): Value {
  const keys = ["full_command", "file_path", "skill_name", "subagent_type"];
  return objectOf(Object.fromEntries(keys.map((key) => [key, shown(span, key)])));
}

export const claudeCode: Schema = {
  owns: (span) => typeOf(span) !== undefined,
  type: [typeOf],
  inputs: [
    on("AGENT", "user_prompt", "new_context"),
    on("LLM", "new_context"),
    on("TOOL", "tool_input", toolDetails),
  ],
  outputs: [
    on("LLM", "response.model_output"),
    on(
      "TOOL",
      "new_context",
      ...["output", "content", "diff"].map((key) => inEvent("tool.output", key)),
    ),
  ],
  model: [on("LLM", "gen_ai.response.model", "gen_ai.request.model", "model")],
  usage: [
    counts(
      {
        inputTokens: [on("LLM", "input_tokens")],
        outputTokens: [on("LLM", "output_tokens")],
        cacheReadTokens: [on("LLM", "cache_read_tokens")],
        cacheWriteTokens: [on("LLM", "cache_creation_tokens")],
      },
      { inputExcludesCache: true },
    ),
  ],
};
