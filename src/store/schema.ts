import { sql } from "drizzle-orm";
import {
  check,
  customType,
  index,
  integer,
  primaryKey,
  real,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";
import { limits } from "../limits.ts";

// D1 bills every row and index entry written, so each index here serves a query named beside it.
// After a change, run `npm run db:generate`.

/** Bytes, which cross the binding as hex: D1 would send a bound BLOB as a list of numbers. */
const hex = customType<{ data: string }>({ dataType: () => "blob" });

/** Crosses the binding as text, since a JSON number would round it. */
const nanos = customType<{ data: bigint; driverData: string }>({
  dataType: () => "bigint",
  toDriver: String,
  fromDriver: BigInt,
});

const usageAndCost = () => ({
  inputTokens: integer("input_tokens"),
  outputTokens: integer("output_tokens"),
  totalTokens: integer("total_tokens"),
  cacheReadTokens: integer("cache_read_tokens"),
  cacheWriteTokens: integer("cache_write_tokens"),
  cacheWriteHourTokens: integer("cache_write_hour_tokens"),
  reasoningTokens: integer("reasoning_tokens"),
  inputCost: integer("input_picodollars"),
  outputCost: integer("output_picodollars"),
  totalCost: integer("total_picodollars"),
});

export const experiments = sqliteTable("experiments", {
  id: integer("id").primaryKey({ autoIncrement: true }),
  name: text("name").notNull().unique(),
  artifactLocation: text("artifact_location"),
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

/** Bytes of a pack that hold a trace's revisions after the previous range's, up to `through`. */
export type ArchiveRange = [packId: number, offset: number, length: number, through: number];

export const traces = sqliteTable(
  "traces",
  {
    key: integer("key").primaryKey({ autoIncrement: true }),
    traceId: hex("trace_id").notNull(),
    experimentId: integer("experiment_id")
      .notNull()
      .references(() => experiments.id),
    /** Counts writes. Each has one row in `contents` until it is archived. */
    revision: integer("revision").notNull().default(1),
    /** The totals are stale while this is behind `revision`. */
    totalsRevision: integer("totals_revision").notNull().default(1),
    archivedRevision: integer("archived_revision").notNull().default(0),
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
    // Each rank is that of the span which supplied the columns after it. The lowest rank wins,
    // whatever the order of arrival.
    sessionRank: hex("session_rank"),
    session: text("session"),
    userRank: hex("user_rank"),
    user: text("user"),
    leadRank: hex("lead_rank").notNull(),
    state: text("state", { enum: ["IN_PROGRESS", "OK", "ERROR"] }).notNull(),
    name: text("name").notNull(),
    tags: text("tags", { mode: "json" }).$type<Record<string, string>>().notNull(),
    requestPreview: text("request_preview"),
    responsePreview: text("response_preview"),
    ranges: text("ranges", { mode: "json" }).$type<ArchiveRange[]>().notNull().default([]),
  },
  (trace) => [
    uniqueIndex("traces_by_id").on(trace.traceId),
    // Search pages. Read backwards, so that new traces are appended and pages stay full.
    index("traces_by_start").on(trace.experimentId, trace.startMs),
    // What is due for the archive. A trace leaves this index with its content.
    index("traces_unarchived")
      .on(trace.experimentId, trace.receivedMs)
      .where(sql`revision > archived_revision`),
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
    parentId: hex("parent_id"),
    startNs: nanos("start_ns").notNull(),
    endNs: nanos("end_ns").notNull(),
    status: integer("status").notNull(),
    name: text("name").notNull(),
    type: text("type"),
    model: text("model"),
    provider: text("provider"),
    responseHash: integer("response_hash"),
    ...usageAndCost(),
    costIsStated: integer("cost_is_stated", { mode: "boolean" }).notNull(),
    /** Sums over the counted spans of a trace whose totals are not stale give those totals. */
    counted: integer("counted", { mode: "boolean" }).notNull(),
    inheritedModel: text("inherited_model"),
    inheritedProvider: text("inherited_provider"),
  },
  (span) => [primaryKey({ columns: [span.traceKey, span.spanId] })],
);

/** The spans of one trace from one write, as compressed OTLP. */
export const contents = sqliteTable(
  "contents",
  {
    /** Trace key and revision in one integer (see `contentId`), which saves an index. */
    id: integer("id").primaryKey(),
    codec: text("codec", { enum: ["gzip", "br"] }).notNull(),
    spanCount: integer("span_count").notNull(),
    rawSize: integer("raw_size").notNull(),
    storedSize: integer("stored_size").notNull(),
    /** Content too large for a row is in `content_parts` under this ID. */
    uploadId: text("upload_id"),
    data: hex("data"),
  },
  () => [check("content_is_somewhere", sql`data IS NOT NULL OR upload_id IS NOT NULL`)],
);

export const contentParts = sqliteTable(
  "content_parts",
  {
    uploadId: text("upload_id").notNull(),
    part: integer("part").notNull(),
    data: hex("data").notNull(),
  },
  (part) => [primaryKey({ columns: [part.uploadId, part.part] })],
);

/** Parts that no content row refers to yet. Those of a request that died are swept. */
export const uploads = sqliteTable("uploads", {
  id: text("id").primaryKey(),
  startedMs: integer("started_ms").notNull(),
});

export const assessments = sqliteTable(
  "assessments",
  {
    /** Arrival order, which decides the newest of a chain whatever the senders' clocks say. */
    sequence: integer("sequence").primaryKey(),
    traceId: hex("trace_id").notNull(),
    id: text("id").notNull(),
    /** Shared by an assessment and all that override it, so a deletion cannot break the chain. */
    chain: text("chain").notNull(),
    overrides: text("overrides"),
    spanId: text("span_id"),
    name: text("name").notNull(),
    kind: text("kind", { enum: ["feedback", "expectation"] }).notNull(),
    sourceType: text("source_type").notNull(),
    sourceId: text("source_id"),
    createdMs: integer("created_ms").notNull(),
    updatedMs: integer("updated_ms").notNull(),
    /** When it came, if its trace had not yet. The next pass clears this once the trace is there. */
    earlyMs: integer("early_ms"),
    /** JSON text, kept as text so that 64-bit integers stay exact. */
    value: text("value").notNull(),
    error: text("error", { mode: "json" }).$type<Record<string, string | undefined>>(),
    rationale: text("rationale"),
    metadata: text("metadata", { mode: "json" }).$type<Record<string, string>>().notNull(),
  },
  (assessment) => [
    uniqueIndex("assessments_by_trace").on(assessment.traceId, assessment.id),
    // What waits for its trace, to be capped and to expire.
    index("assessments_early").on(assessment.earlyMs).where(sql`early_ms IS NOT NULL`),
    // Updates merge, so no limit on one request can keep a row within D1's.
    check(
      "assessment_size",
      sql.raw(
        "length(CAST(value || metadata || coalesce(error, '') || coalesce(rationale, '') AS BLOB))" +
          ` <= ${limits.apiBodyBytes}`,
      ),
    ),
  ],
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

export const packs = sqliteTable(
  "packs",
  {
    id: integer("id").primaryKey({ autoIncrement: true }),
    state: text("state", { enum: ["pending", "live", "condemned"] }).notNull(),
    /** The archive that was configured when the pack was written. */
    archiveUrl: text("archive_url").notNull(),
    /** Within that archive, without the extension. */
    path: text("path").notNull(),
    size: integer("size").notNull(),
    createdMs: integer("created_ms").notNull(),
  },
  // What the sweep looks at.
  (pack) => [index("packs_unsettled").on(pack.createdMs).where(sql`state <> 'live'`)],
);
