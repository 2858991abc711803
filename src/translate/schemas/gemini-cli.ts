import type { Span } from "../../otlp/span.ts";
import { listOf, member, objectOf, type Value } from "../../otlp/value.ts";
import { firstOf, type Schema } from "../schema.ts";
import { mapped } from "../sources.ts";
import { unlessEmpty } from "../values.ts";

function asRequest(span: Span): Value | undefined {
  const input = firstOf(span, ["gen_ai.input.messages", "gen_ai.tool.call.arguments"], unlessEmpty);
  if (typeof input !== "string" && !Array.isArray(input)) return input;
  // Gemini has no system role, so the CLI sends its system prompt as the user's.
  const isSystemPrompt = span.attributes.get("gen_ai.operation.name") === "system_prompt";
  return objectOf({
    contents: isSystemPrompt && Array.isArray(input) ? input.map(asSystemMessage) : input,
    systemInstruction: firstOf(span, ["gen_ai.system_instructions"], unlessEmpty),
  });
}

function asSystemMessage(message: Value): Value {
  const isUsers = message instanceof Map && message.get("role") === "user";
  return isUsers ? new Map(message).set("role", "system") : message;
}

/** An answer comes as one message or, if it was streamed, as a list of chunks. */
function asResponse(span: Span): Value | undefined {
  const output = firstOf(span, ["gen_ai.output.messages", "gen_ai.tool.call.result"], unlessEmpty);
  const chunks = Array.isArray(output) ? output : [output];
  const parts = chunks.flatMap((chunk) => listOf(member(chunk, "parts")));
  if (parts.length === 0) return output;
  return objectOf({ candidates: [objectOf({ content: objectOf({ role: "model", parts }) })] });
}

/** Gemini CLI uses the GenAI keys, but the messages in them are in Gemini's own format. */
export const geminiCli: Schema = {
  owns: (span) => span.attributes.get("gen_ai.agent.name") === "gemini-cli",
  type: [
    mapped("gen_ai.operation.name", { llm_call: "LLM", tool_call: "TOOL", agent_call: "AGENT" }),
  ],
  inputs: [asRequest],
  outputs: [asResponse],
  messageFormat: [() => "gemini"],
};
