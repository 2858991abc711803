import { blob, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/**
 * The cells of the common metrics, for the traces of one experiment that started in one hour. A
 * trigger deletes the row when any of those traces changes. Each blob is an object in JSONB. The
 * small and often read ones come first, because SQLite must walk through one to reach the next.
 */
export const digests = sqliteTable(
  "digests",
  {
    id: integer("id").primaryKey(),
    experimentId: integer("experiment_id").notNull(),
    /** Counted from 1970. */
    hour: integer("hour").notNull(),
    /** The stamp under which it was made. It tells a reader that two calls saw the same digest. */
    stamp: text("stamp").notNull(),
    /** The length of each section as JSON, by its name. It is 0 for one that was not kept. */
    sizes: blob("sizes").notNull(),
    /** The sections of up to `SHORT_CHARS`. */
    short: blob("short").notNull(),
    /** The latencies in each bin. */
    binned: blob("binned").notNull(),
    /** The rosters of the sections by user or tag. */
    rosters: blob("rosters"),
    /** The other sections. */
    long: blob("long").notNull(),
    /** The sections that go by the quarter of an hour, and their bins. Most queries need none. */
    quarters: blob("quarters"),
  },
  // Serves the metrics and the triggers. As the table's own key it would make each search load blobs.
  (digest) => [uniqueIndex("digests_by_hour").on(digest.experimentId, digest.hour)],
);

export const SHORT_CHARS = 1500;

/** The hours whose traces have changed since a pass last looked at them. They have no digest. */
export const dueHours = sqliteTable(
  "due_hours",
  {
    experimentId: integer("experiment_id").notNull(),
    hour: integer("hour").notNull(),
    /**
     * A pass sets this to a random text before it reads the hour, and any change clears it. So if it
     * is still there, what the pass has read is still true.
     */
    stamp: text("stamp"),
  },
  (due) => [primaryKey({ columns: [due.experimentId, due.hour] })],
);
