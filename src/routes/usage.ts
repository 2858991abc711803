import { refreshStale } from "../ingest/totals.ts";
import { loadCountedSpans } from "../store/totals.ts";
import { loadTraces, traceNotFound } from "../store/traces.ts";
import { namedCost } from "../translate/cost.ts";
import { type Sums, sumUp } from "../translate/roll-up.ts";
import { namedUsage } from "../translate/usage.ts";
import { router } from "./context.ts";
import { parseTraceId } from "./ids.ts";

export const usageRoutes = router();

usageRoutes.get("/traces/:traceId/usage", async (c) => {
  const { db } = c.var.services;
  const id = c.req.param("traceId");
  const [trace] = await loadTraces(db, [parseTraceId(id)]);
  if (trace === undefined) throw traceNotFound(id);
  await refreshStale(db, [trace]);

  const calls = (await loadCountedSpans(db, trace.key)).map((span) => ({
    ...span,
    model: span.model ?? span.inheritedModel,
    provider: span.provider ?? span.inheritedProvider,
  }));
  const byModel = Map.groupBy(calls, ({ model, provider }) => JSON.stringify([model, provider]));
  return c.json({
    ...sumsShape(sumUp(calls)),
    unattributed_tokens: trace.unattributedTokens,
    models: Array.from(byModel.values(), (own) => ({
      model: own[0]?.model,
      provider: own[0]?.provider,
      ...sumsShape(sumUp(own)),
      span_ids: own.map(({ spanId }) => spanId),
    })),
  });
});

function sumsShape(sums: Sums): object {
  return {
    usage: Object.fromEntries(namedUsage(sums)),
    cost: Object.fromEntries(namedCost(sums)),
    unpriced_calls: sums.unpricedCalls,
  };
}
