import { sql } from "drizzle-orm";
import {
  type CheckBuilder,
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
import type { PolicySpec } from "../policy/spec.ts";
import type { Cost } from "../translate/cost.ts";
import type { Usage } from "../translate/usage.ts";
import { packText, unpackText } from "./packed-text.ts";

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

/** Previews are most of what stays in D1 after archival, so the long ones are deflated. */
const packedText = customType<{ data: string; driverData: string }>({
  dataType: () => "blob",
  toDriver: (value) => packText(value).toString("hex"),
  fromDriver: (value) => unpackText(Buffer.from(value, "hex")),
});

const json = <T>(name: string) => text(name, { mode: "json" }).$type<T>();

/** For columns that writes merge into: no limit on one request can keep their row within D1's. */
function fitsRow(name: string, columns: string[]): CheckBuilder {
  const bytes = columns.map((column) => `coalesce(length(CAST(${column} AS BLOB)), 0)`);
  return check(`${name}_size`, sql.raw(`${bytes.join(" + ")} <= ${limits.apiBodyBytes}`));
}

export type Texts = Record<string, string>;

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
  updatedMs: integer("updated_ms").notNull(),
  isDeleted: integer("is_deleted", { mode: "boolean" }).notNull().default(false),
  policy: json<PolicySpec>("policy"),
});

export const SCOPES = ["ingest", "feedback", "read", "admin"] as const;
export type Scope = (typeof SCOPES)[number];

export const apiKeys = sqliteTable("api_keys", {
  /** SHA-256, in hex. */
  hash: text("hash").primaryKey(),
  id: text("id").notNull(),
  name: text("name").notNull(),
  scopes: json<Scope[]>("scopes").notNull(),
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

/** Bytes of a pack that hold a trace's revisions after the previous range's, up to `through`. */
export type ArchiveRange = [packId: number, offset: number, length: number, through: number];

/** The values of `traces.stage`: whether a trace has content in D1 that a pass can take. */
export const STAGE = { none: 0, waiting: 1, failed: 2 } as const;

/** The bits of `traces.stated`. */
export const STATED = {
  startMs: 1,
  endMs: 2,
  state: 4,
  name: 8,
  requestPreview: 16,
  responsePreview: 32,
  session: 64,
  user: 128,
} as const;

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
    archivedRevision: integer("archived_revision").notNull().default(0),
    archivalFailed: integer("archival_failed", { mode: "boolean" }).notNull().default(false),
    stage: integer("stage").generatedAlwaysAs(
      sql`(revision > archived_revision) << archival_failed`,
    ),
    /** Counts the changes to what only a manifest holds, from when there may be one. */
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
    // Each rank is that of the span which supplied the columns after it. The lowest rank wins,
    // whatever the order of arrival.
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
    // The rest comes from clients alone.
    statedTags: json<Texts>("stated_tags"),
    statedTotals: json<Partial<Usage & Cost>>("stated_totals"),
    statedSpanCount: integer("stated_span_count"),
    metadata: json<Texts>("metadata"),
    clientRequestId: text("client_request_id"),
  },
  (trace) => [
    uniqueIndex("traces_by_id").on(trace.traceId),
    // Search pages. Read backwards, so that new traces are appended and pages stay full.
    index("traces_by_start").on(trace.experimentId, trace.startMs),
    // What is due for the archive, and what has expired.
    index("traces_by_age").on(trace.experimentId, trace.stage, trace.receivedMs),
    // The traces of a session, and the list of sessions.
    index("traces_by_session")
      .on(trace.experimentId, trace.session, trace.startMs)
      .where(sql`session IS NOT NULL`),
    // What must be recomputed before a query on tokens or cost.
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
    /** See search/sketch.ts. It comes before the data, so that reading it skips that. */
    sketch: hex("sketch").notNull(),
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
    kind: text("kind", { enum: ["feedback", "expectation", "issue"] }).notNull(),
    sourceType: text("source_type").notNull(),
    sourceId: text("source_id"),
    createdMs: integer("created_ms").notNull(),
    updatedMs: integer("updated_ms").notNull(),
    /** When it came, if its trace had not yet. The next pass clears this once the trace is there. */
    earlyMs: integer("early_ms"),
    earlyFor: integer("early_for"),
    /** JSON text, kept as text so that 64-bit integers stay exact. */
    value: text("value").notNull(),
    error: json<Partial<Texts>>("error"),
    rationale: text("rationale"),
    metadata: json<Texts>("metadata").notNull(),
    /** Set on an assessment that judges a whole session. */
    session: text("session").generatedAlwaysAs(sql`metadata ->> '$."mlflow.trace.session"'`),
  },
  (assessment) => [
    uniqueIndex("assessments_by_trace").on(assessment.traceId, assessment.id),
    // What waits for its trace, to be capped and to expire.
    index("assessments_early").on(assessment.earlyMs).where(sql`early_ms IS NOT NULL`),
    index("assessments_by_session").on(assessment.session).where(sql`session IS NOT NULL`),
    fitsRow("assessment", ["value", "metadata", "error", "rationale"]),
  ],
);

/** A trace's edited tags, and its links. Like assessments, they may come before the trace. */
export const labels = sqliteTable(
  "labels",
  {
    traceId: hex("trace_id").notNull(),
    kind: text("kind", { enum: ["tag", "run", "prompt"] }).notNull(),
    /** A tag's key, a run's ID, or a prompt's `name/version`. */
    key: text("key").notNull(),
    /** Null on a link, and on a deleted tag, which hides the one that came with the trace. */
    value: text("value"),
    earlyMs: integer("early_ms"),
    earlyFor: integer("early_for"),
  },
  (label) => [
    primaryKey({ columns: [label.traceId, label.kind, label.key] }),
    // The traces of a run or a prompt.
    index("labels_by_link").on(label.key).where(sql`kind <> 'tag'`),
    index("labels_early").on(label.earlyMs).where(sql`early_ms IS NOT NULL`),
  ],
);

export interface DatasetInput {
  dataset: { name: string; digest: string } & Partial<Texts>;
  tags: { key: string; value: string }[];
}

/** The value is text, as NaN and the infinities cannot cross the binding as numbers. */
export type MetricPoint = [value: string, timestampMs: number, step: number];

export const runs = sqliteTable(
  "runs",
  {
    id: text("id").primaryKey(),
    experimentId: integer("experiment_id")
      .notNull()
      .references(() => experiments.id),
    userId: text("user_id").notNull(),
    status: text("status").notNull(),
    startMs: integer("start_ms").notNull(),
    endMs: integer("end_ms"),
    isDeleted: integer("is_deleted", { mode: "boolean" }).notNull().default(false),
    /** The run's name is its tag `mlflow.runName`. */
    tags: json<Texts>("tags").notNull(),
    params: json<Texts>("params").notNull().default({}),
    /** The latest point of each metric. */
    metrics: json<Record<string, MetricPoint>>("metrics").notNull().default({}),
    pointCount: integer("point_count").notNull().default(0),
    /** By name and digest. */
    inputs: json<Record<string, DatasetInput>>("inputs").notNull().default({}),
  },
  (run) => [
    index("runs_by_start").on(run.experimentId, run.startMs),
    fitsRow("run", ["tags", "params", "metrics", "inputs"]),
    // The run's record in the bucket holds them all.
    check("run_points", sql.raw(`point_count <= ${limits.pointsOfRun}`)),
  ],
);

export const runMetrics = sqliteTable(
  "run_metrics",
  {
    runId: text("run_id").notNull(),
    key: text("key").notNull(),
    step: integer("step").notNull(),
    timestampMs: integer("timestamp_ms").notNull(),
    value: text("value").notNull(),
  },
  (point) => [
    primaryKey({ columns: [point.runId, point.key, point.step, point.timestampMs, point.value] }),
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
  },
  (object) => [
    index("objects_by_family").on(object.family),
    // What the sweep looks at.
    index("objects_unsettled").on(object.createdMs).where(sql`state <> 'live'`),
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

export const serverState = sqliteTable("server_state", {
  key: text("key").primaryKey(),
  value: text("value").notNull(),
});
