import { sql } from "drizzle-orm";
import {
  index,
  integer,
  primaryKey,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";
import type { Texts } from "../../../model/text.ts";
import { fitsRow, hex, json } from "../../sql/column-types.ts";

export const assessments = sqliteTable(
  "assessments",
  {
    /** Arrival order, which decides the newest of a chain whatever the senders' clocks say. */
    sequence: integer("sequence").primaryKey(),
    traceId: hex("trace_id").notNull(),
    id: text("id").notNull(),
    /** Shared by an assessment and all that override it, so a deletion cannot break the chain. */
    chain: text("chain").notNull(),
    /** The ID of the assessment that this one replaces. */
    overrides: text("overrides"),
    spanId: text("span_id"),
    name: text("name").notNull(),
    kind: text("kind", { enum: ["feedback", "expectation", "issue"] }).notNull(),
    sourceType: text("source_type").notNull(),
    sourceId: text("source_id"),
    createdMs: integer("created_ms").notNull(),
    updatedMs: integer("updated_ms").notNull(),
    /**
     * When the assessment arrived, if its trace did not exist yet. A pass clears this once it does.
     */
    earlyMs: integer("early_ms"),
    /** The experiment that the sender's key was limited to, if any. See `waiting.ts`. */
    earlyFor: integer("early_for"),
    /** The ID of the key whose allowance the row counts against while it waits for its trace. */
    earlyBy: text("early_by"),
    /** The value as JSON. It is kept as text so that 64-bit integers stay exact. */
    value: text("value").notNull(),
    error: json<Partial<Texts>>("error"),
    rationale: text("rationale"),
    metadata: json<Texts>("metadata").notNull(),
    /** Set on an assessment that judges a whole session. */
    session: text("session").generatedAlwaysAs(sql`metadata ->> '$."mlflow.trace.session"'`),
  },
  (assessment) => [
    uniqueIndex("assessments_by_trace").on(assessment.traceId, assessment.id),
    // Counts a key's rows that wait for their traces, and finds those that have expired.
    index("assessments_early")
      .on(assessment.earlyBy, assessment.earlyMs)
      .where(sql`early_ms IS NOT NULL`),
    index("assessments_by_session").on(assessment.session).where(sql`session IS NOT NULL`),
    // Tells whether an assessment has been overridden.
    index("assessments_overriding").on(assessment.chain).where(sql`overrides IS NOT NULL`),
    fitsRow("assessment", ["value", "metadata", "error", "rationale"]),
  ],
);

/**
 * A trace's edited tags, and its links. Like assessments, they may arrive before the trace, and the
 * three `early` columns mean the same as they do in `assessments`.
 */
export const labels = sqliteTable(
  "labels",
  {
    traceId: hex("trace_id").notNull(),
    kind: text("kind", { enum: ["tag", "run", "prompt"] }).notNull(),
    /** A tag's key, a run's ID, or a prompt's `name/version`. */
    key: text("key").notNull(),
    /** A tag's value. It is null for a link, and for a tag that was deleted. */
    value: text("value"),
    earlyMs: integer("early_ms"),
    /** The experiment that the sender's key was limited to, if any. See `waiting.ts`. */
    earlyFor: integer("early_for"),
    /** The ID of the key whose allowance the row counts against while it waits for its trace. */
    earlyBy: text("early_by"),
  },
  (label) => [
    primaryKey({ columns: [label.traceId, label.kind, label.key] }),
    // Finds the traces of a run or a prompt.
    index("labels_by_link").on(label.key).where(sql`kind <> 'tag'`),
    index("labels_early").on(label.earlyBy, label.earlyMs).where(sql`early_ms IS NOT NULL`),
  ],
);
