import { integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { PolicySpec } from "../../policy/spec.ts";
import { json } from "../sql/column-types.ts";

export const experiments = sqliteTable("experiments", {
  id: integer("id").primaryKey({ autoIncrement: true }),
  name: text("name").notNull().unique(),
  artifactLocation: text("artifact_location"),
  createdMs: integer("created_ms").notNull(),
  updatedMs: integer("updated_ms").notNull(),
  isDeleted: integer("is_deleted", { mode: "boolean" }).notNull().default(false),
  /** When it was deleted, while it is. It can be restored until it is purged. */
  deletedMs: integer("deleted_ms"),
  /** Of a purged experiment only the row stays, so that no other is ever given its ID. */
  isPurged: integer("is_purged", { mode: "boolean" }).notNull().default(false),
  policy: json<PolicySpec>("policy"),
});

export const KEY_SCOPES = ["ingest", "feedback", "read", "admin"] as const;
export type KeyScope = (typeof KEY_SCOPES)[number];

export const apiKeys = sqliteTable("api_keys", {
  /** SHA-256, in hex. */
  hash: text("hash").primaryKey(),
  id: text("id").notNull(),
  name: text("name").notNull(),
  scopes: json<KeyScope[]>("scopes").notNull(),
  experimentId: integer("experiment_id").references(() => experiments.id),
  createdMs: integer("created_ms").notNull(),
});

export const experimentTags = sqliteTable(
  "experiment_tags",
  {
    experimentId: integer("experiment_id")
      .notNull()
      .references(() => experiments.id),
    key: text("key").notNull(),
    value: text("value").notNull(),
    setMs: integer("set_ms").notNull(),
  },
  (tag) => [primaryKey({ columns: [tag.experimentId, tag.key] })],
);

/** The admin's own prices, in US dollars a million tokens. */
export const prices = sqliteTable(
  "prices",
  {
    model: text("model").notNull(),
    provider: text("provider").notNull(),
    sinceMs: integer("since_ms").notNull(),
    input: real("input").notNull(),
    output: real("output").notNull(),
    cacheRead: real("cache_read"),
    cacheWrite: real("cache_write"),
    cacheWriteHour: real("cache_write_hour"),
  },
  (price) => [primaryKey({ columns: [price.model, price.provider, price.sinceMs] })],
);
