import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { deletePrice, listPrices, setPrice } from "../../store/control/prices.ts";
import type { CustomPrice } from "../../translate/pricing.ts";
import type { AppContext } from "../context.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const name = z.string().trim().toLowerCase().max(limits.keyChars);
const rate = z.number().min(0).max(1e6);

const keyFields = {
  model: name.regex(/^(?:[^*]+\*?|\*)$/, "expected a name, with * at its end if anywhere"),
  provider: name.default(""),
  since: z.iso
    .date("expected a date such as 2026-12-31")
    .transform(Date.parse)
    .prefault("1970-01-01"),
};

// Strict, since a misspelt rate would silently be billed at another.
const priceRequest = z.strictObject({
  ...keyFields,
  input: rate,
  output: rate,
  cache_read: rate.optional(),
  cache_write: rate.optional(),
  cache_write_1h: rate.optional(),
});
const keyRequest = z.strictObject(keyFields);

const priceList = z.object({
  prices: z.array(
    priceRequest.extend({ provider: name.optional(), since: z.iso.date().optional() }),
  ),
});
type PriceList = z.output<typeof priceList>;

const common = { path: "/prices", reply: priceList };

export const priceEndpoints: Endpoint[] = [
  endpoint({ ...common, method: "get", summary: "Your own prices", handle: allPrices }),
  endpoint({
    ...common,
    method: "put",
    summary: "Set a model's price, in US dollars a million tokens",
    body: priceRequest,
    async handle(c, { body: { since, cache_read, cache_write, cache_write_1h, ...rest } }) {
      await setPrice(c.var.storage.control, {
        ...rest,
        sinceMs: since,
        cacheRead: cache_read ?? null,
        cacheWrite: cache_write ?? null,
        cacheWriteHour: cache_write_1h ?? null,
      });
      return allPrices(c);
    },
  }),
  endpoint({
    ...common,
    method: "delete",
    summary: "Remove a price",
    query: keyRequest,
    async handle(c, { query: { since, ...rest } }) {
      if (await deletePrice(c.var.storage.control, { ...rest, sinceMs: since }))
        return allPrices(c);
      throw new Fault("notFound", "No price has that model, provider and date.");
    },
  }),
];

async function allPrices(c: AppContext): Promise<PriceList> {
  return { prices: (await listPrices(c.var.storage.control)).map(priceShape) };
}

function priceShape(price: CustomPrice): PriceList["prices"][number] {
  return {
    model: price.model,
    provider: price.provider || undefined,
    since: price.sinceMs === 0 ? undefined : new Date(price.sinceMs).toISOString().slice(0, 10),
    input: price.input,
    output: price.output,
    cache_read: price.cacheRead ?? undefined,
    cache_write: price.cacheWrite ?? undefined,
    cache_write_1h: price.cacheWriteHour ?? undefined,
  };
}
