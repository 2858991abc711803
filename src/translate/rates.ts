import { type Cost, costFromDollars } from "../model/cost.ts";
import type { Usage } from "../model/usage.ts";

/** In US dollars a million tokens. A kind without a rate costs what the kind that holds it does. */
export interface Rates {
  input: number;
  output: number;
  cacheRead: number | null;
  cacheWrite: number | null;
  cacheWriteHour: number | null;
}

/** `fee` is charged for the call itself, and is part of the total alone. */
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
