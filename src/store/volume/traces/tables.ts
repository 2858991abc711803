import { sql } from "drizzle-orm";
import {
  index,
  integer,
  primaryKey,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";
import type { Cost } from "../../../model/cost.ts";
import type { Texts } from "../../../model/text.ts";
import { type ArchiveRange, STATED } from "../../../model/trace.ts";
import type { Usage } from "../../../model/usage.ts";
import { experiments } from "../../control/tables.ts";
import { fitsRow, hex, json, nanos, packedText, usageAndCost } from "../../sql/column-types.ts";

/** The values of `traces.stage`: whether a trace has content in D1 that a pass can take. */
export const STAGE = { none: 0, waiting: 1, failed: 2 } as const;

export const traces = sqliteTable(
  "traces",
  {
    key: integer("key").primaryKey({ autoIncrement: true }),
    traceId: hex("trace_id").notNull(),
    experimentId: integer("experiment_id")
      .notNull()
      .references(() => experiments.id),
    /** Counts writes of spans. Each has one row in `contents` until it is archived. */
    revision: integer("revision").notNull().default(1),
    /** The totals are stale while this is behind `revision`. */
    totalsRevision: integer("totals_revision").notNull().default(1),
    /** -1 for a trace without spans, until the archive has what its client stated. */
    archivedRevision: integer("archived_revision").notNull().default(0),
    archivalFailed: integer("archival_failed", { mode: "boolean" }).notNull().default(false),
    stage: integer("stage").generatedAlwaysAs(
      sql`(revision > archived_revision) << archival_failed`,
    ),
    /** Counts the edits of tags, assessments and stated info. A restore takes the manifest with the most. */
    edits: integer("edits").notNull().default(0),
    receivedMs: integer("received_ms").notNull(),
    /** Before compression, over all revisions. */
    contentBytes: integer("content_bytes").notNull(),
    startMs: integer("start_ms").notNull(),
    endMs: integer("end_ms").notNull(),
    /** An upper bound while the totals are stale. */
    spanCount: integer("span_count").notNull(),
    hasOrphans: integer("has_orphans", { mode: "boolean" }).notNull(),
    ...usageAndCost(),
    unpricedCalls: integer("unpriced_calls").notNull(),
    unattributedTokens: integer("unattributed_tokens").notNull(),
    // Each rank belongs to the span that supplied the columns after it. A span with a lower rank
    // replaces them, so the order of arrival does not matter. See `model/rank.ts`.
    sessionRank: hex("session_rank"),
    session: text("session"),
    userRank: hex("user_rank"),
    user: text("user"),
    leadRank: hex("lead_rank").notNull(),
    /** Without a root, this is how the trace will be shown once it has been quiet for long. */
    state: text("state", { enum: ["IN_PROGRESS", "OK", "ERROR"] }).notNull(),
    name: text("name").notNull(),
    tags: json<Texts>("tags").notNull(),
    requestPreview: packedText("request_preview"),
    responsePreview: packedText("response_preview"),
    ranges: json<ArchiveRange[]>("ranges").notNull().default([]),
    /** A bit for each column above that a client has stated, and that spans then leave alone. */
    stated: integer("stated").notNull().default(0),
    /** True while neither a root, whose rank starts with a zero byte, nor a client has ended it. */
    isOpen: integer("is_open", { mode: "boolean" })
      .notNull()
      .generatedAlwaysAs(sql.raw(`lead_rank >= x'01' AND NOT stated & ${STATED.state}`)),
    // The rest comes from clients alone.
    statedTags: json<Texts>("stated_tags"),
    statedTotals: json<Partial<Usage & Cost>>("stated_totals"),
    statedSpanCount: integer("stated_span_count"),
    metadata: json<Texts>("metadata"),
    clientRequestId: text("client_request_id"),
  },
  (trace) => [
    uniqueIndex("traces_by_id").on(trace.traceId),
    // Serves lists and charts. A list reads it backwards, so that new traces are appended to it. The
    // further columns let charts and common filters skip the table's rows, which previews make wide.
    index("traces_by_start").on(
      trace.experimentId,
      trace.startMs,
      trace.traceId,
      trace.endMs,
      trace.isOpen,
      trace.state,
      trace.spanCount,
      trace.inputTokens,
      trace.outputTokens,
      trace.totalTokens,
      trace.totalCost,
    ),
    // Finds the traces that are due for the archive, and those that have expired.
    index("traces_by_age").on(trace.experimentId, trace.stage, trace.receivedMs),
    // Serves the traces of a session, and the list of sessions.
    index("traces_by_session")
      .on(trace.experimentId, trace.session, trace.startMs)
      .where(sql`session IS NOT NULL`),
    // Finds the traces whose totals must be recomputed before a query on tokens or cost.
    index("traces_stale").on(trace.experimentId).where(sql`totals_revision < revision`),
    fitsRow("trace", ["stated_tags", "metadata"]),
  ],
);

/** One row for the winning copy of each span. It stays after archival. */
export const spans = sqliteTable(
  "spans",
  {
    traceKey: integer("trace_key").notNull(),
    spanId: hex("span_id").notNull(),
    /** The write whose content holds this copy. */
    revision: integer("revision").notNull(),
    size: integer("size").notNull(),
    checksum: integer("checksum").notNull(),
    fidelity: integer("fidelity").notNull(),
    parentId: hex("parent_id"),
    startNs: nanos("start_ns").notNull(),
    endNs: nanos("end_ns").notNull(),
    status: integer("status").notNull(),
    name: text("name").notNull(),
    type: text("type"),
    model: text("model"),
    provider: text("provider"),
    responseHash: integer("response_hash"),
    logLevel: integer("log_level"),
    firstEvent: text("first_event"),
    ...usageAndCost(),
    costIsStated: integer("cost_is_stated", { mode: "boolean" }).notNull(),
    /** Sums over the counted spans of a trace whose totals are not stale give those totals. */
    counted: integer("counted", { mode: "boolean" }).notNull(),
    inheritedModel: text("inherited_model"),
    inheritedProvider: text("inherited_provider"),
  },
  (span) => [primaryKey({ columns: [span.traceKey, span.spanId] })],
);
