import { z } from "zod";
import { applyPrices } from "../../archive/apply-prices.ts";
import { appliedPricesReport } from "../../archive/reports.ts";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import { deletePrice, listPrices, setPrice } from "../../store/control/prices.ts";
import type { Control } from "../../store/storage.ts";
import type { CustomPrice } from "../../translate/pricing.ts";
import { endpoint } from "../endpoint.ts";

const name = z.string().trim().toLowerCase().max(limits.keyChars);
const rate = z.number().min(0).max(1e6);
const day = z.iso.date("expected a date such as 2026-12-31").transform(Date.parse);

const identityFields = {
  model: name.regex(/^(?:[^*]+\*?|\*)$/, "expected a name, with * at its end if anywhere"),
  provider: name.default(""),
  since: day.prefault("1970-01-01"),
};

// Unknown fields are refused, because tokens with a misspelt rate would otherwise be priced
// silently at another rate.
const priceRequest = z.strictObject({
  ...identityFields,
  input: rate,
  output: rate,
  cache_read: rate.optional(),
  cache_write: rate.optional(),
  cache_write_1h: rate.optional(),
});

const priceList = z.object({
  prices: z.array(
    priceRequest.extend({ provider: name.optional(), since: z.iso.date().optional() }),
  ),
});
type PriceList = z.output<typeof priceList>;

const applyRequest = z
  .strictObject({
    model: identityFields.model.default("*"),
    since: identityFields.since,
    until: day.prefault("9999-12-31").describe("The first day that is left out"),
    resume: z.int().min(0).default(0).describe("From the last answer"),
  })
  .refine(({ since, until }) => since < until, "since must be before until");

export const priceEndpoints = [
  endpoint("GET /api/v1/prices", ["read"], {
    summary: "Your own prices",
    reply: priceList,
    handle: ({ control }) => allPrices(control),
  }),
  endpoint("PUT /api/v1/prices", "serverAdmin", {
    summary: "Set a model's price, in US dollars a million tokens",
    body: priceRequest,
    reply: priceList,
    async handle({ control, body: { since, cache_read, cache_write, cache_write_1h, ...rest } }) {
      await setPrice(control, {
        ...rest,
        sinceMs: since,
        cacheRead: cache_read ?? null,
        cacheWrite: cache_write ?? null,
        cacheWriteHour: cache_write_1h ?? null,
      });
      return allPrices(control);
    },
  }),
  endpoint("DELETE /api/v1/prices", "serverAdmin", {
    summary: "Remove a price",
    query: z.strictObject(identityFields),
    reply: priceList,
    async handle({ control, query: { since, ...rest } }) {
      if (await deletePrice(control, { ...rest, sinceMs: since })) return allPrices(control);
      throw new Fault("notFound", "No price has that model, provider and date.");
    },
  }),
  endpoint("POST /api/v1/prices/apply", "serverAdmin", {
    summary: "Count and price stored calls again. Call it until resume is null.",
    body: applyRequest,
    reply: appliedPricesReport,
    handle: ({ storage, body: { model, since, until, resume } }) =>
      applyPrices(storage, { model, sinceMs: since, untilMs: until }, resume),
  }),
];

async function allPrices(control: Control): Promise<PriceList> {
  return { prices: (await listPrices(control)).map(priceShape) };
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
