import { sql } from "drizzle-orm";
import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { json } from "./common.ts";

export interface Damage {
  kind: "missing" | "damaged";
  /** For a pack: bytes that could not be inflated. They tell later whether it has been mended. */
  range?: { offset: number; length: number };
}

/** What this database has put in a bucket. See store/objects.ts. */
export const objects = sqliteTable(
  "objects",
  {
    id: integer("id").primaryKey({ autoIncrement: true }),
    kind: text("kind", { enum: ["pack", "record", "file"] }).notNull(),
    /** Shared by the versions of one thing, and by a pack and its manifest. */
    family: text("family").notNull(),
    state: text("state", { enum: ["pending", "live", "condemned"] }).notNull(),
    /** Whether whoever began the upload has said how it ended. */
    isSettled: integer("is_settled", { mode: "boolean" }).notNull().default(false),
    /** The archive that was configured when the object was written. */
    archiveUrl: text("archive_url").notNull(),
    path: text("path").notNull(),
    size: integer("size").notNull(),
    createdMs: integer("created_ms").notNull(),
    /** Set while the bucket does not have this object as it was written. */
    damage: json<Damage>("damage"),
  },
  (object) => [
    index("objects_by_family").on(object.family),
    // What the sweep looks at.
    index("objects_unsettled").on(object.createdMs).where(sql`state <> 'live'`),
    // What the status names, and what each pass looks at again.
    index("objects_damaged").on(object.id).where(sql`damage IS NOT NULL`),
  ],
);

/** Bytes that have been cut out of a pack. See archive/holes.ts. */
export type Hole = [offset: number, length: number];

export const packs = sqliteTable("packs", {
  /** That of the pack's first object. */
  id: integer("id").primaryKey(),
  family: text("family").notNull().unique(),
  holes: json<Hole[]>("holes").notNull().default([]),
  /** The traces that it first held. One list costs less than an index entry for each. */
  traceKeys: json<number[]>("trace_keys").notNull(),
});

/** See store/records.ts. */
export const records = sqliteTable(
  "records",
  {
    family: text("family").primaryKey(),
    changes: integer("changes").notNull().default(1),
    saved: integer("saved").notNull().default(0),
  },
  (record) => [index("records_unsaved").on(record.family).where(sql`changes > saved`)],
);

/** See store/tombstones.ts. */
export const tombstones = sqliteTable("tombstones", {
  path: text("path").primaryKey(),
  archiveUrl: text("archive_url").notNull(),
  traceIds: text("trace_ids").notNull(),
  families: text("families").notNull(),
  state: text("state", { enum: ["unsaved", "saved", "removed"] }).notNull(),
  createdMs: integer("created_ms").notNull(),
});
