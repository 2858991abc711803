import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Hole } from "../../../model/stored-object.ts";
import { json } from "../../sql/column-types.ts";

export const packs = sqliteTable("packs", {
  /** The ID that the pack's first version has in `objects`. */
  id: integer("id").primaryKey(),
  /** The name that all versions of the pack and of its manifest share in `objects`. */
  family: text("family").notNull().unique(),
  /** The byte ranges of deleted traces that have been cut out. See `bucket/format/holes.ts`. */
  holes: json<Hole[]>("holes").notNull().default([]),
  /**
   * The keys of the traces that the pack first held. One list costs less than an index entry each.
   */
  traceKeys: json<number[]>("trace_keys").notNull(),
});

/** `tombstones.ts` says what these are for. */
export const tombstones = sqliteTable("tombstones", {
  path: text("path").primaryKey(),
  archiveUrl: text("archive_url").notNull(),
  /** A JSON array of the deleted traces' IDs, in hex. */
  traceIds: text("trace_ids").notNull(),
  /** A JSON array of the families of the packs that may still hold those traces. */
  families: text("families").notNull(),
  /**
   * Whether the tombstone has yet to be put in the bucket, is there, or has been deleted from it.
   */
  state: text("state", { enum: ["unsaved", "saved", "removed"] }).notNull(),
  createdMs: integer("created_ms").notNull(),
});
