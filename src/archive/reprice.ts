import { COST_KEYS } from "../model/cost.ts";
import { firstWithin } from "../model/lists.ts";
import type { Volume } from "../store/storage.ts";
import {
  loadTotalsSources,
  type NewTotals,
  saveTotals,
  type TotalsSource,
} from "../store/volume/traces/totals.ts";
import type { Scan } from "../store/volume/traces/unpriced.ts";
import type { ModelCall, PriceList } from "../translate/pricing.ts";
import { type RollUpSpan, rollUp, type Sums, sumUp } from "../translate/roll-up.ts";

// Stored calls are priced from their span rows, which stay in D1, so the archive is never read.

const SPANS_PER_STEP = 10_000;

/** Chooses the calls to price. Each has the model that it names or inherits. */
export type Chooser = (call: ModelCall & RollUpSpan) => boolean;

/** What became of one trace. */
export interface Repriced {
  changedCalls: number;
  before: Sums;
  after: Sums;
}

/** Counts and prices the first traces of a scan again, and tells where the next scan starts. */
export async function repriceSome(
  volume: Volume,
  { found, nextKey }: Scan,
  prices: PriceList,
  isChosen: Chooser,
): Promise<{ repriced: Repriced[]; nextKey: number | null }> {
  if (found.length === 0) return { repriced: [], nextKey };
  const keys = firstWithin(found, SPANS_PER_STEP, ({ spanCount }) => spanCount).map(
    ({ key }) => key,
  );
  const sources = await loadTotalsSources(volume, keys);
  const results = sources.flatMap((source) => repriceTrace(source, prices, isChosen) ?? []);
  const totals = results.map((result) => result.totals);
  const saved = results.length > 0 ? await saveTotals(volume, totals, { isEdit: true }) : new Set();
  // A trace that was written to meanwhile has not been saved, so the next scan starts with it.
  const left = [
    ...totals.filter(({ key }) => !saved.has(key)),
    ...found.slice(keys.length, keys.length + 1),
  ];
  return {
    repriced: results.filter((result) => saved.has(result.totals.key)),
    nextKey: left.length > 0 ? Math.min(...left.map(({ key }) => key)) - 1 : nextKey,
  };
}

/** Gives undefined if the trace has no chosen call, or if nothing about it changes. */
function repriceTrace(
  { spans, ...trace }: TotalsSource,
  prices: PriceList,
  isChosen: Chooser,
): (Repriced & { totals: NewTotals }) | undefined {
  const sumCounted = (): Sums => sumUp(spans.filter(({ counted }) => counted));
  const before = sumCounted();
  const rolledUp = rollUp(spans, prices);
  const changed = new Set(rolledUp.changed);
  let hasChosen = false;
  for (const span of spans) {
    const model = span.model ?? span.inheritedModel;
    const call = { ...span, model, provider: span.provider ?? span.inheritedProvider };
    if (!isChosen(call)) continue;
    hasChosen = true;
    if (span.costIsStated) continue;
    const cost = prices.price(call);
    if (COST_KEYS.some((key) => cost[key] !== span[key])) changed.add(Object.assign(span, cost));
  }
  if (!hasChosen || changed.size === 0) return undefined;
  const after = sumCounted();
  const totals = { ...trace, ...rolledUp.totals, ...after, changed: [...changed] };
  return { changedCalls: changed.size, before, after, totals };
}
