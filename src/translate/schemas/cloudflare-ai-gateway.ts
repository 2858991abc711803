import { providerUsage } from "../provider-usage.ts";
import type { Schema } from "../schema.ts";
import { inside } from "../sources.ts";

const RESPONSE = "gen_ai.completion_json";

/**
 * The gateway's model, main token counts and cost are under the usual GenAI keys.
 * https://developers.cloudflare.com/ai-gateway/observability/otel-integration/
 */
export const cloudflareAiGateway: Schema = {
  owns: ({ attributes }) => attributes.has("gen_ai.model.provider"),
  inputs: ["gen_ai.prompt_json"],
  outputs: [RESPONSE],
  provider: ["gen_ai.model.provider"],
  responseId: [inside(RESPONSE, "id")],
  // The members of a request's `cf-aig-metadata` header become attributes, with no prefix.
  user: ["user_id"],
  usage: [providerUsage(inside(RESPONSE, "usage"))],
};
