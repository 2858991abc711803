import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import type { CustomPrice } from "../translate/pricing.ts";
import { Columns } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { CATALOG, touchRecord } from "./records.ts";
import { prices } from "./schema.ts";
import { touchRules } from "./state.ts";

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

export const SELECT_PRICES = `SELECT ${columns.select("p")} FROM prices p ORDER BY model, provider, since_ms`;

const UPSERT = `
  INSERT OR REPLACE INTO prices (${columns.names()}) SELECT ${columns.fromJson("?1")}
  WHERE ${limits.prices} > (
    SELECT count(*) FROM prices WHERE (model, provider, since_ms) <> (?1 ->> 0, ?1 ->> 1, ?1 ->> 2))
  RETURNING 1`;

export function decodePrices(rows: Row[]): CustomPrice[] {
  return rows.map((row) => columns.decode(row));
}

export async function listPrices(db: Database): Promise<CustomPrice[]> {
  return decodePrices(await db.all(db.statement(SELECT_PRICES)));
}

function upsert(db: Database, price: CustomPrice): D1PreparedStatement {
  return db.statement(UPSERT, JSON.stringify(columns.encode(price)));
}

/** Gives whether the statement changed a row. */
async function change(db: Database, statement: D1PreparedStatement): Promise<boolean> {
  const [changed] = await db.batch([statement, touchRecord(db, CATALOG.prices), touchRules(db)]);
  return changed.length > 0;
}

export async function replacePrices(db: Database, all: CustomPrice[]): Promise<void> {
  await db.batch([
    db.statement("DELETE FROM prices"),
    ...all.map((price) => upsert(db, price)),
    touchRules(db),
  ]);
}

export async function setPrice(db: Database, price: CustomPrice): Promise<void> {
  if (await change(db, upsert(db, price))) return;
  throw new Fault("invalid", `At most ${limits.prices} prices can be set.`);
}

/** False if there was no such price. */
export function deletePrice(
  db: Database,
  { model, provider, sinceMs }: PriceKey,
): Promise<boolean> {
  const sql = "DELETE FROM prices WHERE (model, provider, since_ms) = (?1, ?2, ?3) RETURNING 1";
  return change(db, db.statement(sql, model, provider, sinceMs));
}
