import { PICO } from "../model/cost.ts";
import { sumOf } from "../model/lists.ts";
import { msFromNs } from "../model/time.ts";
import { loadRules } from "../store/control/rules.ts";
import type { Storage } from "../store/storage.ts";
import { type Period, scanPeriod } from "../store/volume/traces/unpriced.ts";
import { coversModel } from "../translate/pricing.ts";
import { Budget } from "./budget.ts";
import type { AppliedPrices } from "./reports.ts";
import { type Chooser, type Repriced, repriceSome } from "./reprice.ts";

/** A step takes up to three calls. A few steps keep the answer well within a client's timeout. */
const APPLYING = { calls: 9, bytes: Number.POSITIVE_INFINITY };

/** Counts and prices the matching calls again, in the next few traces after the key `afterKey`. */
export async function applyPrices(
  storage: Storage,
  { model, ...period }: Period & { model: string },
  afterKey: number,
): Promise<AppliedPrices> {
  const { control, volume } = storage;
  const { prices } = await loadRules(control);
  const isChosen: Chooser = (call) =>
    coversModel(model, call.model?.toLowerCase() ?? "") &&
    msFromNs(call.startNs) >= period.sinceMs &&
    msFromNs(call.startNs) < period.untilMs;
  const budget = new Budget(storage, APPLYING);
  let all: Repriced[] = [];
  let nextKey: number | null = afterKey;
  while (nextKey !== null && !budget.isSpent) {
    const step = await repriceSome(
      volume,
      await scanPeriod(volume, nextKey, period),
      prices,
      isChosen,
    );
    all = all.concat(step.repriced);
    nextKey = step.nextKey;
  }
  return {
    traces: all.length,
    calls: sumOf(all, ({ changedCalls }) => changedCalls),
    cost_before: sumOf(all, ({ before }) => before.totalCost ?? 0) / PICO,
    cost_after: sumOf(all, ({ after }) => after.totalCost ?? 0) / PICO,
    unpriced_before: sumOf(all, ({ before }) => before.unpricedCalls),
    unpriced_after: sumOf(all, ({ after }) => after.unpricedCalls),
    resume: nextKey,
  };
}
