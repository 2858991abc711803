import { calcPrice } from "@pydantic/genai-prices";
import { msFromNs } from "../duration.ts";
import { type Cost, costFromDollars, NO_COST } from "./cost.ts";
import type { Usage } from "./usage.ts";

export interface ModelCall extends Usage {
  model: string | null;
  provider: string | null;
  startNs: bigint;
}

/** An admin's price, in US dollars a million tokens. */
export interface CustomPrice {
  /** In lower case. A `*` at the end stands for any rest. */
  model: string;
  /** In lower case; empty for any provider. */
  provider: string;
  sinceMs: number;
  input: number;
  output: number;
  cacheRead: number | null;
  cacheWrite: number | null;
  cacheWriteHour: number | null;
}

/** Servers that people run themselves, where the model maker's API price is not the bill. */
const SELF_HOSTED = /^(?:ollama|(?:hosted_)?vllm|lm[_-]?studio|llama[_.-]?cpp|sglang)/i;

/** The admin's prices, and behind them the public list. */
export class PriceList {
  /** The most specific first, and of those the latest. */
  private readonly custom: CustomPrice[];

  constructor(custom: CustomPrice[]) {
    const reach = ({ model }: CustomPrice): number =>
      model.endsWith("*") ? model.length : Number.MAX_SAFE_INTEGER;
    this.custom = custom.toSorted(
      (a, b) =>
        reach(b) - reach(a) || b.provider.length - a.provider.length || b.sinceMs - a.sinceMs,
    );
  }

  /** Prices a call at the rates of the day on which it was made. */
  price(call: ModelCall): Cost {
    const { model, provider } = call;
    // A bare total cannot be priced, as input and output tokens cost differently.
    if (model === null || (call.inputTokens === null && call.outputTokens === null)) return NO_COST;
    const timeMs = msFromNs(call.startNs) || Date.now();
    const custom = this.findCustom(model.toLowerCase(), provider?.toLowerCase(), timeMs);
    return custom ? atCustomPrice(call, custom) : atPublicPrice(call, model, timeMs);
  }

  /** A sender's cost stands. If it is only a total, it is split as the list price would be. */
  completeStated(call: ModelCall, stated: Cost): Cost {
    const { inputCost, outputCost, totalCost } = stated;
    if (inputCost !== null || outputCost !== null || totalCost === null) return stated;
    const listed = this.price(call);
    if (!listed.totalCost) return stated;
    const input = Math.round(totalCost * ((listed.inputCost ?? 0) / listed.totalCost));
    return { inputCost: input, outputCost: totalCost - input, totalCost };
  }

  private findCustom(
    model: string,
    provider: string | undefined,
    timeMs: number,
  ): CustomPrice | undefined {
    return this.custom.find(
      (price) =>
        price.sinceMs <= timeMs &&
        (price.provider === "" || price.provider === provider) &&
        (price.model.endsWith("*")
          ? model.startsWith(price.model.slice(0, -1))
          : price.model === model),
    );
  }
}

function atCustomPrice(call: ModelCall, price: CustomPrice): Cost {
  const read = call.cacheReadTokens ?? 0;
  const written = call.cacheWriteTokens ?? 0;
  const writtenForAnHour = call.cacheWriteHourTokens ?? 0;
  const writeRate = price.cacheWrite ?? price.input;
  const input =
    ((call.inputTokens ?? 0) - read - written) * price.input +
    read * (price.cacheRead ?? price.input) +
    (written - writtenForAnHour) * writeRate +
    writtenForAnHour * (price.cacheWriteHour ?? writeRate);
  return costFromDollars(input / 1e6, ((call.outputTokens ?? 0) * price.output) / 1e6);
}

function atPublicPrice(call: ModelCall, model: string, timeMs: number): Cost {
  if (SELF_HOSTED.test(call.provider ?? "")) return NO_COST;
  const usage = {
    input_tokens: call.inputTokens ?? 0,
    output_tokens: call.outputTokens ?? 0,
    cache_read_tokens: call.cacheReadTokens || undefined,
    cache_write_tokens: call.cacheWriteTokens || undefined,
    cache_write_1h_tokens: call.cacheWriteHourTokens || undefined,
  };
  const timestamp = new Date(timeMs);
  for (const [name, providerId] of lookups(model, call.provider)) {
    const price = calcPrice(usage, name, { providerId, timestamp });
    if (price === null) continue;
    // A model billed by the second or the page comes to zero here, and is not free.
    const units = Object.keys(price.model_price);
    if (units.length > 0 && !units.includes("input_mtok") && price.total_price === 0) break;
    return costFromDollars(price.input_price, price.output_price);
  }
  return NO_COST;
}

/** The provider may name only an API flavour, and routers write the model as `provider/model`. */
function* lookups(model: string, provider: string | null): Generator<[string, string?]> {
  if (provider !== null) yield [model, provider];
  const [, prefix, name] = /^([\w.-]+)[/:](.+)$/.exec(model) ?? [];
  // Google's own client writes `models/gemini-…`.
  if (name !== undefined) yield prefix === "models" ? [name] : [name, prefix];
  yield [model];
}
