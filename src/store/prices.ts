import { and, eq } from "drizzle-orm";
import { type CustomPrice, PriceList } from "../translate/pricing.ts";
import { Columns } from "./columns.ts";
import type { Database } from "./database.ts";
import { prices } from "./schema.ts";

type PriceKey = Pick<CustomPrice, "model" | "provider" | "sinceMs">;

const columns = new Columns(prices, [
  "model",
  "provider",
  "sinceMs",
  "input",
  "output",
  "cacheRead",
  "cacheWrite",
  "cacheWriteHour",
]);

const SELECT_PRICES = `SELECT ${columns.select("p")} FROM prices p ORDER BY model, provider, since_ms`;

export function listPrices(db: Database): Promise<CustomPrice[]> {
  return db.all(db.statement(SELECT_PRICES));
}

/** Read for each request and never cached, so a new price holds at once in every isolate. */
export async function loadPriceList(db: Database): Promise<PriceList> {
  return new PriceList(await listPrices(db));
}

export async function setPrice(db: Database, price: CustomPrice): Promise<void> {
  const target = [prices.model, prices.provider, prices.sinceMs];
  await db.orm((orm) =>
    orm.insert(prices).values(price).onConflictDoUpdate({ target, set: price }),
  );
}

/** False if there was no such price. */
export async function deletePrice(
  db: Database,
  { model, provider, sinceMs }: PriceKey,
): Promise<boolean> {
  const where = and(
    eq(prices.model, model),
    eq(prices.provider, provider),
    eq(prices.sinceMs, sinceMs),
  );
  const deleted = await db.orm((orm) =>
    orm.delete(prices).where(where).returning({ model: prices.model }),
  );
  return deleted.length > 0;
}
