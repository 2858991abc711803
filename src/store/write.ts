import { BELIEVABLE_MS } from "../duration.ts";
import { SHARE_KEYS } from "../translate/roll-up.ts";
import { USAGE_KEYS } from "../translate/usage.ts";
import { BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { contentId } from "./contents.ts";
import type { Database } from "./database.ts";
import { dropMisplaced } from "./early.ts";
import { activeExperiment, explainNoExperiment } from "./experiments.ts";
import { STATED, spans, traces } from "./schema.ts";
import { isStated, type StatedKey } from "./statements.ts";
import { TOTALS_KEYS } from "./totals.ts";
import { type ContentWrite, contentStatements } from "./write-contents.ts";

const LEAD_KEYS = [
  "leadRank",
  "state",
  "name",
  "tags",
  "requestPreview",
  "responsePreview",
] as const;
const SESSION_KEYS = ["sessionRank", "session"] as const;
const USER_KEYS = ["userRank", "user"] as const;

const TRACE_KEYS = [
  "traceId",
  "contentBytes",
  "startMs",
  "endMs",
  ...TOTALS_KEYS,
  ...LEAD_KEYS,
  ...SESSION_KEYS,
  ...USER_KEYS,
] as const;

const SPAN_KEYS = [
  "spanId",
  "size",
  "checksum",
  "fidelity",
  "parentId",
  "startNs",
  "endNs",
  "status",
  "name",
  "type",
  "model",
  "provider",
  "responseHash",
  "logLevel",
  "firstEvent",
  "costIsStated",
  ...USAGE_KEYS,
  ...SHARE_KEYS,
] as const;

export type TraceRow = Pick<typeof traces.$inferSelect, (typeof TRACE_KEYS)[number]>;
export type SpanRow = Pick<typeof spans.$inferSelect, (typeof SPAN_KEYS)[number]>;

/** What one request brings for one trace. */
export interface TraceWrite extends ContentWrite {
  /** The trace as it would be if these spans were all of it. */
  trace: TraceRow;
  /** The best copy of each span. */
  spans: SpanRow[];
  /** Set by a restore. */
  place?: ArchivePlace;
}

/** Where the archive holds a write's content already, and when that first came. */
export interface ArchivePlace {
  packId: number;
  offset: number;
  length: number;
  receivedMs: number;
}

export interface WrittenTrace {
  key: number;
  revision: number;
  spanCount: number;
  leadRank: string;
}

const traceColumns = new Columns(traces, TRACE_KEYS);

/** The first spans of a trace that a client has only announced bring its totals, as on insert. */
const SUM_KEYS = TOTALS_KEYS.filter((key) => key !== "spanCount");

function takeIf(condition: string, keys: readonly (typeof TRACE_KEYS)[number][]): string {
  return new Columns(traces, keys).each((name, key) => {
    const unlessStated = key in STATED ? ` AND NOT ${isStated(key as StatedKey)}` : "";
    return `${name} = iif((${condition})${unlessStated}, excluded.${name}, ${name})`;
  });
}

const isLower = (rank: string): string =>
  `excluded.${rank} NOTNULL AND (${rank} IS NULL OR excluded.${rank} < ${rank})`;

/** A believable time beats any other, and any time beats none. */
function isBetterTime(name: string, direction: "-" | "+"): string {
  const order = (ms: string): string =>
    `(${ms} BETWEEN ${BELIEVABLE_MS.from} AND ${BELIEVABLE_MS.to}, ${ms} > 0, ${direction}${ms})`;
  return `${order(`excluded.${name}`)} > ${order(name)}`;
}

/** When a write's values take the place of the stored ones. A copy that loses counts here too. */
const MERGES = [
  { condition: isBetterTime("start_ms", "-"), keys: ["startMs"] },
  { condition: isBetterTime("end_ms", "+"), keys: ["endMs"] },
  { condition: isLower("lead_rank"), keys: LEAD_KEYS },
  { condition: isLower("session_rank"), keys: SESSION_KEYS },
  { condition: isLower("user_rank"), keys: USER_KEYS },
] as const;

const CHANGES_TRACE = MERGES.map(({ condition, keys }) => {
  const [key] = keys;
  return key in STATED ? `(${condition}) AND NOT ${isStated(key as StatedKey)}` : condition;
}).join(" OR ");

/** The order of `rankOf` in ingest/rank.ts, for two copies of one span. */
function precedence(copy: string): string {
  return `(${copy}.parent_id IS NULL, ${copy}.start_ns > 0, -${copy}.start_ns, ${copy}.end_ns,
    ${copy}.fidelity, ${copy}.size, ${copy}.checksum)`;
}

const rankColumns = new Columns(spans, [
  "spanId",
  "parentId",
  "startNs",
  "endNs",
  "fidelity",
  "size",
  "checksum",
]);

/** Whether the bound trace `j` is new, or has a span that is, or a better copy of one. */
const HAS_NEWS = `NOT EXISTS (
  SELECT 1 FROM traces t WHERE t.trace_id = unhex(j.value ->> 0) AND NOT EXISTS (
    WITH sent (${rankColumns.names()}) AS (
      SELECT ${rankColumns.fromJson("copy.value")} FROM json_each(j.value, '$[${traceColumns.length}]') copy)
    SELECT 1 FROM sent WHERE NOT EXISTS (
      SELECT 1 FROM spans s WHERE s.trace_key = t.key AND s.span_id = sent.span_id
        AND ${precedence("s")} >= ${precedence("sent")})))`;

// Each merge is commutative and idempotent, so the order of writes cannot show. A write that would
// change nothing leaves the revision alone, and so stores nothing. The inserted revision is 1 for
// every new trace, and tells the update whether an existing one gets any span. That one's own key
// is given, since drawing a new one would write a row.
const UPSERT_TRACES = `
  INSERT INTO traces (key, experiment_id, received_ms, revision, ${traceColumns.names()})
  SELECT (SELECT key FROM traces WHERE trace_id = unhex(j.value ->> 0)),
    ${activeExperiment("?2", "?4")}, ?3, ${HAS_NEWS}, ${traceColumns.fromJson("j.value")}
  FROM ${BOUND_ROWS} j WHERE true
  ON CONFLICT (trace_id) DO UPDATE SET
    revision = revision + 1,
    archived_revision = max(archived_revision, 0),
    received_ms = max(received_ms, excluded.received_ms),
    content_bytes = content_bytes + excluded.content_bytes,
    span_count = span_count + excluded.span_count,
    totals_revision = max(totals_revision, 1),
    ${takeIf("revision = 0", SUM_KEYS)},
    ${MERGES.map(({ condition, keys }) => takeIf(condition, keys)).join()}
  WHERE excluded.revision OR ${CHANGES_TRACE}
  RETURNING key, revision, span_count AS spanCount, lower(hex(lead_rank)) AS leadRank`;

const REPLACE_SPAN = `
  ON CONFLICT (trace_key, span_id) DO UPDATE SET
    revision = excluded.revision,
    ${new Columns(spans, SPAN_KEYS).each((name) => `${name} = excluded.${name}`)}
  WHERE ${precedence("excluded")} > ${precedence("spans")}`;

function spanUpserts(db: Database, writes: TraceWrite[]): D1PreparedStatement[] {
  // SQLite takes as long to read a null from JSON as a value, and many columns have only nulls.
  const columns = new Columns(
    spans,
    SPAN_KEYS.filter((key) =>
      writes.some((write) => write.spans.some((span) => span[key] !== null)),
    ),
  );
  const sql = `
    INSERT INTO spans (trace_key, revision, ${columns.names()})
    SELECT t.key, t.revision, ${columns.fromJson("j.value")}
    FROM ${BOUND_ROWS} j CROSS JOIN traces t ON t.trace_id = unhex(j.value ->> ${columns.length})
    WHERE true ${REPLACE_SPAN}`;
  const rows: unknown[] = [];
  for (const { trace, spans: own } of writes) {
    // In the table's order, so that each row is appended.
    for (const span of own.toSorted((a, b) => (a.spanId < b.spanId ? -1 : 1))) {
      rows.push(columns.encode(span, trace.traceId));
    }
  }
  return jsonBatches(rows).map((json) => db.statement(sql, json));
}

// Only for the revision that this batch made, and only if all before it are archived. Otherwise
// the content goes into D1 as usual, to be archived again.
const POINT_AT_ARCHIVE = `
  UPDATE traces AS t SET archived_revision = revision, received_ms = max(received_ms, j.value ->> 4),
    ranges = json_insert(ranges, '$[#]', json_array(j.value ->> 1, j.value ->> 2, j.value ->> 3, revision))
  FROM ${BOUND_ROWS} j
  WHERE t.trace_id = unhex(j.value ->> 0) AND t.revision = t.archived_revision + 1
    AND NOT EXISTS (SELECT 1 FROM contents WHERE id = ${contentId("t.key", "t.revision")})`;

/**
 * Stores content and index rows in one transaction, which is safe to repeat. A trace that exists
 * stays in its own experiment. Gives the traces that changed.
 */
export async function writeTraces(
  db: Database,
  experimentId: number,
  writes: TraceWrite[],
  nowMs: number,
): Promise<WrittenTrace[]> {
  const traceRows = writes.map(({ trace, spans: own }) =>
    traceColumns.encode(
      trace,
      own.map((span) => rankColumns.encode(span)),
    ),
  );
  const places = writes.flatMap(({ trace, place }) =>
    place ? [[trace.traceId, place.packId, place.offset, place.length, place.receivedMs]] : [],
  );
  // A restore also brings back the traces of an experiment that is deleted but not yet purged.
  const isRestore = Number(places.length > 0);
  await db.checkRoom();
  const statements = [
    ...jsonBatches(traceRows).map((rows) =>
      db.statement(UPSERT_TRACES, rows, experimentId, nowMs, isRestore),
    ),
    ...jsonBatches(places).map((rows) => db.statement(POINT_AT_ARCHIVE, rows)),
    ...(await contentStatements(db, writes, nowMs)),
    ...spanUpserts(db, writes),
    ...dropMisplaced(
      db,
      writes.map(({ trace }) => trace.traceId),
    ),
  ];
  const results = await db.batch(statements).catch(explainNoExperiment(experimentId));
  // Only the upserts of traces return rows.
  return results.flat() as unknown as WrittenTrace[];
}
