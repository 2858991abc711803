import { eq, sql } from "drizzle-orm";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Control } from "./database.ts";
import { orm } from "./steps.ts";

/** Every database has this table, for the server's own values. */
export const serverState = sqliteTable("server_state", {
  key: text("key").primaryKey(),
  value: text("value").notNull(),
});

/** One JSON value in the control database. */
export class State<T> {
  constructor(private readonly key: string) {}

  async load(control: Control): Promise<T | undefined> {
    const [row] = await control.query(
      "state.load",
      orm.select().from(serverState).where(eq(serverState.key, this.key)),
    );
    return row && JSON.parse(row.value);
  }

  async save(control: Control, value: T): Promise<void> {
    await control.query(
      "state.save",
      sql`INSERT OR REPLACE INTO server_state VALUES (${this.key}, ${JSON.stringify(value)})`,
    );
  }

  async clear(control: Control): Promise<void> {
    await control.query(
      "state.clear",
      orm.delete(serverState).where(eq(serverState.key, this.key)),
    );
  }
}

/**
 * A text that changes whenever a price, a policy or the set of deleted experiments does. Each database
 * has its own copy, which a write checks. The only volume shares the control database, and so its copy.
 */
export const RULES_VERSION = sql`coalesce((SELECT value FROM server_state WHERE key = 'rules'), '')`;

export const RAISE_RULES_VERSION = sql`INSERT OR REPLACE INTO server_state VALUES ('rules', hex(randomblob(8)))`;
