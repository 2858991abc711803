import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Hole } from "../../../model/stored-object.ts";
import { json } from "../../sql/column-types.ts";

export const packs = sqliteTable("packs", {
  /** The ID that the pack's first version has in `objects`. */
  id: integer("id").primaryKey(),
  family: text("family").notNull().unique(),
  holes: json<Hole[]>("holes").notNull().default([]),
  /** The traces that it held when it was written. One list is cheaper than an index entry for each. */
  traceKeys: json<number[]>("trace_keys").notNull(),
});

/** `tombstones.ts` says what these are for. */
export const tombstones = sqliteTable("tombstones", {
  path: text("path").primaryKey(),
  archiveUrl: text("archive_url").notNull(),
  traceIds: text("trace_ids").notNull(),
  families: text("families").notNull(),
  state: text("state", { enum: ["unsaved", "saved", "removed"] }).notNull(),
  createdMs: integer("created_ms").notNull(),
});
