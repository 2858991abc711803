import { calcPrice } from "@pydantic/genai-prices";
import type { Usage } from "./usage.ts";

/** Each cost, with the name that MLflow gives it. */
const COST_NAMES = {
  inputCost: "input_cost",
  outputCost: "output_cost",
  totalCost: "total_cost",
} as const;

export type CostKey = keyof typeof COST_NAMES;
export const COST_KEYS = Object.keys(COST_NAMES) as CostKey[];

/**
 * In whole picodollars, so that sums are exact and the same in any order, which sums of doubles
 * are not. Null is "unknown", never zero.
 */
export type Cost = Record<CostKey, number | null>;

export const NO_COST: Readonly<Cost> = { inputCost: null, outputCost: null, totalCost: null };

const PICO = 1e12;

/** Servers that people run themselves, where the model maker's API price is not the bill. */
const SELF_HOSTED = /^(?:ollama|(?:hosted_)?vllm|lm[_-]?studio|llama[_.-]?cpp|sglang)/i;

export interface ModelCall extends Usage {
  model: string | null;
  provider: string | null;
  startNs: bigint;
}

export function costFromDollars(input?: number, output?: number, total?: number): Cost {
  const pico = (dollars?: number): number | null =>
    dollars === undefined ? null : Math.round(dollars * PICO);
  const inputCost = pico(input);
  const outputCost = pico(output);
  return { inputCost, outputCost, totalCost: pico(total) ?? (inputCost ?? 0) + (outputCost ?? 0) };
}

/** The known costs in dollars, under MLflow's names. */
export function namedCost(cost: Cost): [string, number][] {
  return COST_KEYS.flatMap((key) =>
    cost[key] === null ? [] : [[COST_NAMES[key], cost[key] / PICO]],
  );
}

/** Prices a call at the rates of the day on which it was made. */
export function priceCall(call: ModelCall): Cost {
  // A bare total cannot be priced, as input and output tokens cost differently.
  if (call.model === null || (call.inputTokens === null && call.outputTokens === null)) {
    return NO_COST;
  }
  if (SELF_HOSTED.test(call.provider ?? "")) return NO_COST;
  const usage = {
    input_tokens: call.inputTokens ?? 0,
    output_tokens: call.outputTokens ?? 0,
    cache_read_tokens: call.cacheReadTokens || undefined,
    cache_write_tokens: call.cacheWriteTokens || undefined,
    cache_write_1h_tokens: call.cacheWriteHourTokens || undefined,
  };
  const timestamp = call.startNs > 0n ? new Date(Number(call.startNs / 1_000_000n)) : undefined;
  for (const [model, providerId] of priceLookups(call.model, call.provider)) {
    const price = calcPrice(usage, model, { providerId, timestamp });
    if (price === null) continue;
    // A model billed by the second or the page comes to zero here, and is not free.
    const units = Object.keys(price.model_price);
    if (units.length > 0 && !units.includes("input_mtok") && price.total_price === 0) break;
    return costFromDollars(price.input_price, price.output_price);
  }
  return NO_COST;
}

/** The provider may name only an API flavour, and routers write the model as `provider/model`. */
function* priceLookups(model: string, provider: string | null): Generator<[string, string?]> {
  if (provider !== null) yield [model, provider];
  const slash = model.indexOf("/");
  if (slash > 0) yield [model.slice(slash + 1), model.slice(0, slash)];
  yield [model];
}
