import { getTableColumns, type SQL, sql } from "drizzle-orm";
import { Fault } from "../../model/fault.ts";
import { limits } from "../../model/limits.ts";
import type { CustomPrice } from "../../translate/pricing.ts";
import { CATALOG, touchRecords } from "../ledger/records.ts";
import { Columns } from "../sql/columns.ts";
import type { Control } from "../sql/database.ts";
import { RAISE_RULES_VERSION } from "../sql/state.ts";
import { orm } from "../sql/steps.ts";
import { prices } from "./tables.ts";

type PriceKey = Pick<CustomPrice, "model" | "provider" | "sinceMs">;

const columns = new Columns(prices, Object.keys(getTableColumns(prices)) as (keyof CustomPrice)[]);

export const SELECT_PRICES = orm
  .select()
  .from(prices)
  .orderBy(prices.model, prices.provider, prices.sinceMs);

function hasKey({ model, provider, sinceMs }: PriceKey): SQL {
  return sql`(model, provider, since_ms) = (${model}, ${provider}, ${sinceMs})`;
}

export function listPrices(control: Control): Promise<CustomPrice[]> {
  return control.query("prices.list", SELECT_PRICES);
}

/** Gives whether the statement returned a row. */
async function changePrices(control: Control, change: SQL[]): Promise<boolean> {
  const touch = touchRecords(sql`SELECT ${CATALOG.prices}`);
  const { changed } = await control.transact("prices.change", {
    changed: change,
    touch,
    rules: RAISE_RULES_VERSION,
  });
  return changed.length > 0;
}

function insertPrices(all: CustomPrice[], condition = sql`true`): SQL[] {
  return columns
    .bind(all)
    .map(
      (rows) =>
        sql`INSERT OR REPLACE INTO prices (${columns.names()}) SELECT * FROM ${rows} WHERE ${condition} RETURNING 1`,
    );
}

export async function setPrice(control: Control, price: CustomPrice): Promise<void> {
  const hasRoom = sql`(SELECT count(*) FROM prices WHERE NOT ${hasKey(price)}) < ${limits.prices}`;
  if (await changePrices(control, insertPrices([price], hasRoom))) return;
  throw new Fault("invalid", `At most ${limits.prices} prices can be set.`);
}

/** Gives false if there was no such price. */
export function deletePrice(control: Control, key: PriceKey): Promise<boolean> {
  return changePrices(control, [sql`DELETE FROM prices WHERE ${hasKey(key)} RETURNING 1`]);
}

/** Stores the prices that a restore has read, in place of any others. */
export async function putPrices(control: Control, all: CustomPrice[]): Promise<void> {
  await control.transact("prices.restore", {
    clear: orm.delete(prices),
    insert: insertPrices(all),
    rules: RAISE_RULES_VERSION,
  });
}
