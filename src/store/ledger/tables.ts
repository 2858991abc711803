import { sql } from "drizzle-orm";
import { index, integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Damage } from "../../model/stored-object.ts";
import { json } from "../sql/column-types.ts";

/** What this database has put in a bucket. `objects.ts` explains the states. */
export const objects = sqliteTable(
  "objects",
  {
    id: integer("id").primaryKey({ autoIncrement: true }),
    /** A record is a manifest or a catalog entry. A file is an attachment or an artifact. */
    kind: text("kind", { enum: ["pack", "record", "file"] }).notNull(),
    /** Shared by the versions of one thing, and by a pack and its manifest. */
    family: text("family").notNull(),
    state: text("state", { enum: ["pending", "live", "condemned"] }).notNull(),
    /** Whether the uploader has committed or cancelled the upload. It stays false if that died. */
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
    // Finds the uploads that may be abandoned, and the objects that are to be deleted.
    index("objects_unsettled").on(object.createdMs).where(sql`state <> 'live'`),
    // Finds the damaged objects, for the status and for the check in each pass.
    index("objects_damaged").on(object.id).where(sql`damage IS NOT NULL`),
  ],
);

/** Counts the edits that are in D1 and not yet saved to the bucket. See `records.ts`. */
export const records = sqliteTable(
  "records",
  {
    family: text("family").primaryKey(),
    /** Counts the edits of the rows that the record mirrors. */
    changes: integer("changes").notNull().default(1),
    /** The value of `changes` that the version in the bucket includes. */
    saved: integer("saved").notNull().default(0),
  },
  (record) => [index("records_unsaved").on(record.family).where(sql`changes > saved`)],
);
