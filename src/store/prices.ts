import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { type CustomPrice, PriceList } from "../translate/pricing.ts";
import { Columns } from "./columns.ts";
import { type Database, violates } from "./database.ts";
import { CATALOG, touchRecord } from "./records.ts";
import { prices } from "./schema.ts";

type PriceKey = Pick<CustomPrice, "model" | "provider" | "sinceMs">;

/** The admin's prices as of one moment. */
export interface KnownPrices {
  json: string;
  list: PriceList;
}

const KEYS = [
  "model",
  "provider",
  "sinceMs",
  "input",
  "output",
  "cacheRead",
  "cacheWrite",
  "cacheWriteHour",
] as const;
const columns = new Columns(prices, KEYS);

const ALL_AS_JSON = `(
  SELECT json_group_array(json_object(${KEYS.map((key) => `'${key}', ${prices[key].name}`).join()}))
  FROM (SELECT * FROM prices ORDER BY model, provider, since_ms))`;

const UPSERT = `
  INSERT OR REPLACE INTO prices (${columns.names()}) SELECT ${columns.fromJson("?1")}
  WHERE ${limits.prices} > (
    SELECT count(*) FROM prices WHERE (model, provider, since_ms) <> (?1 ->> 0, ?1 ->> 1, ?1 ->> 2))
  RETURNING 1`;

let lastSeen: KnownPrices = { json: "[]", list: new PriceList([]) };

/**
 * The prices that this isolate saw last, which saves each write a call. They may be out of date,
 * so the write must carry `abortIfPricesChanged`.
 */
export function lastSeenPrices(): KnownPrices {
  return lastSeen;
}

export async function loadPrices(db: Database): Promise<KnownPrices> {
  const [row] = await db.all<{ json: string }>(db.statement(`SELECT ${ALL_AS_JSON} AS json`));
  const json = row?.json as string;
  lastSeen = { json, list: new PriceList(JSON.parse(json)) };
  return lastSeen;
}

/** Only an error undoes a batch, so this breaks a constraint on purpose. */
export function abortIfPricesChanged(db: Database, known: KnownPrices): D1PreparedStatement {
  return db.statement(
    `INSERT INTO prices (model) SELECT NULL WHERE ${ALL_AS_JSON} <> ?1`,
    known.json,
  );
}

export function isPricesChanged(error: unknown): boolean {
  return violates(error, "prices.model");
}

export async function listPrices(db: Database): Promise<CustomPrice[]> {
  return JSON.parse((await loadPrices(db)).json);
}

function upsert(db: Database, price: CustomPrice): D1PreparedStatement {
  return db.statement(UPSERT, JSON.stringify(columns.encode(price)));
}

export async function replacePrices(db: Database, all: CustomPrice[]): Promise<void> {
  await db.batch([db.statement("DELETE FROM prices"), ...all.map((price) => upsert(db, price))]);
}

export async function setPrice(db: Database, price: CustomPrice): Promise<void> {
  const [stored] = await db.batch([upsert(db, price), touchRecord(db, CATALOG.prices)]);
  if (stored.length === 0)
    throw new Fault("invalid", `At most ${limits.prices} prices can be set.`);
}

/** False if there was no such price. */
export async function deletePrice(
  db: Database,
  { model, provider, sinceMs }: PriceKey,
): Promise<boolean> {
  const sql = "DELETE FROM prices WHERE (model, provider, since_ms) = (?1, ?2, ?3) RETURNING 1";
  const [deleted] = await db.batch([
    db.statement(sql, model, provider, sinceMs),
    touchRecord(db, CATALOG.prices),
  ]);
  return deleted.length > 0;
}
