import { z } from "zod";
import { COST_NAMES, namedCost } from "../../model/cost.ts";
import { namedUsage, USAGE_NAMES } from "../../model/usage.ts";
import { loadFreshTrace } from "../../read/traces.ts";
import { loadCountedSpans } from "../../store/volume/traces/totals.ts";
import { type Sums, sumUp } from "../../translate/roll-up.ts";
import { traceIdOf } from "../ids.ts";
import { endpoint } from "./endpoint.ts";

export const sums = z.object({
  usage: z.partialRecord(z.enum(USAGE_NAMES), z.int()),
  cost: z.partialRecord(z.enum(COST_NAMES), z.number()).describe("In US dollars"),
  unpriced_calls: z.int().describe("Calls that used tokens and are not in the cost"),
});

export const usageEndpoint = endpoint({
  method: "get",
  path: "/traces/{traceId}/usage",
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
  async handle(c) {
    const { storage } = c.var;
    const trace = await loadFreshTrace(storage, traceIdOf(c));
    const calls = (await loadCountedSpans(storage.volume, trace.key)).map((span) => ({
      ...span,
      model: span.model ?? span.inheritedModel,
      provider: span.provider ?? span.inheritedProvider,
    }));
    const byModel = Map.groupBy(calls, ({ model, provider }) => JSON.stringify([model, provider]));
    return {
      ...sumsShape(sumUp(calls)),
      unattributed_tokens: trace.unattributedTokens,
      models: Array.from(byModel.values(), (own) => ({
        model: own[0]?.model ?? null,
        provider: own[0]?.provider ?? null,
        ...sumsShape(sumUp(own)),
        span_ids: own.map(({ spanId }) => spanId),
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
