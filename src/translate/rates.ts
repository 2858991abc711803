import { type Cost, costFromDollars } from "../model/cost.ts";
import type { Usage } from "../model/usage.ts";

/**
 * Prices in US dollars per million tokens. A missing rate falls back to the more general one:
 * `cacheWriteHour` to `cacheWrite`, and the other cache rates to `input`.
 */
export interface Rates {
  input: number;
  output: number;
  cacheRead: number | null;
  cacheWrite: number | null;
  cacheWriteHour: number | null;
}

export interface Tiered {
  /** Such as `priority` or `batch`. It is null for the standard tier. */
  serviceTier: string | null;
}

/** `fee` is a charge per call. It is added to the total, but not to the input or output cost. */
export function costAt(rates: Rates, usage: Usage, fee = 0): Cost {
  const read = usage.cacheReadTokens ?? 0;
  const written = usage.cacheWriteTokens ?? 0;
  const writtenForAnHour = usage.cacheWriteHourTokens ?? 0;
  const writeRate = rates.cacheWrite ?? rates.input;
  const input =
    ((usage.inputTokens ?? 0) - read - written) * rates.input +
    read * (rates.cacheRead ?? rates.input) +
    (written - writtenForAnHour) * writeRate +
    writtenForAnHour * (rates.cacheWriteHour ?? writeRate);
  const output = (usage.outputTokens ?? 0) * rates.output;
  const total = fee > 0 ? (input + output) / 1e6 + fee : undefined;
  return costFromDollars(input / 1e6, output / 1e6, total);
}
