import { z } from "zod";
import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { deletePrice, listPrices, setPrice } from "../store/prices.ts";
import type { CustomPrice } from "../translate/pricing.ts";
import { type AppContext, router } from "./context.ts";
import { bodyOf, queryOf } from "./request.ts";

const name = z.string().trim().toLowerCase().max(limits.keyChars);
const rate = z.number().min(0).max(1e6);

const keyFields = {
  model: name.regex(/^(?:[^*]+\*?|\*)$/, "expected a name, with * at its end if anywhere"),
  provider: name.default(""),
  since: z.iso.date("expected a date such as 2026-12-31").transform(Date.parse).default(0),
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

export const priceRoutes = router();

priceRoutes.get("/", respondWithAll);

priceRoutes.put("/", async (c) => {
  const { since, cache_read, cache_write, cache_write_1h, ...rest } = await bodyOf(c, priceRequest);
  await setPrice(c.var.services.db, {
    ...rest,
    sinceMs: since,
    cacheRead: cache_read ?? null,
    cacheWrite: cache_write ?? null,
    cacheWriteHour: cache_write_1h ?? null,
  });
  return respondWithAll(c);
});

priceRoutes.delete("/", async (c) => {
  const { since, ...rest } = queryOf(c, keyRequest);
  if (await deletePrice(c.var.services.db, { ...rest, sinceMs: since })) return respondWithAll(c);
  throw new Fault("notFound", "No price has that model, provider and date.");
});

async function respondWithAll(c: AppContext): Promise<Response> {
  return c.json({ prices: (await listPrices(c.var.services.db)).map(priceShape) });
}

function priceShape(price: CustomPrice): object {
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
