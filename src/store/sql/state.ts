import { sql } from "drizzle-orm";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";

/** Every database has this table, for the server's own values. */
export const serverState = sqliteTable("server_state", {
  key: text("key").primaryKey(),
  value: text("value").notNull(),
});

/**
 * A text that changes whenever a price, a policy or the set of deleted experiments does. Each database
 * has its own copy, which a write checks. The only volume shares the control database, and so its copy.
 */
export const RULES_VERSION = sql`coalesce((SELECT value FROM server_state WHERE key = 'rules'), '')`;

export const RAISE_RULES_VERSION = sql`INSERT OR REPLACE INTO server_state VALUES ('rules', hex(randomblob(8)))`;
