import { z } from "zod";
import { COST_NAMES, namedCost } from "../../model/cost.ts";
import { parseTraceId } from "../../model/ids.ts";
import { namedUsage, USAGE_NAMES } from "../../model/usage.ts";
import { readUsage } from "../../read/usage.ts";
import type { Sums } from "../../translate/roll-up.ts";
import { endpoint } from "../endpoint.ts";

export const sums = z.object({
  usage: z.partialRecord(z.enum(USAGE_NAMES), z.int()),
  cost: z.partialRecord(z.enum(COST_NAMES), z.number()).describe("In US dollars"),
  unpriced_calls: z.int().describe("Calls that used tokens and are not in the cost"),
});

export const usageEndpoint = endpoint("GET /api/v1/traces/:traceId/usage", ["read"], {
  summary: "A trace's tokens and cost by model, and the spans that were counted",
  reply: sums.extend({
    unattributed_tokens: z.int(),
    models: z.array(
      sums.extend({
        model: z.string().nullable(),
        provider: z.string().nullable(),
        span_ids: z.array(z.string()),
      }),
    ),
  }),
  async handle({ storage, param }) {
    const usage = await readUsage(storage, parseTraceId(param("traceId")));
    return {
      ...sumsShape(usage.sums),
      unattributed_tokens: usage.unattributedTokens,
      models: usage.models.map(({ model, provider, sums, spanIds }) => ({
        model,
        provider,
        ...sumsShape(sums),
        span_ids: spanIds,
      })),
    };
  },
});

export function sumsShape(totals: Sums): z.output<typeof sums> {
  return {
    usage: Object.fromEntries(namedUsage(totals)),
    cost: Object.fromEntries(namedCost(totals)),
    unpriced_calls: totals.unpricedCalls,
  };
}
