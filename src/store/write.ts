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
  /** Every copy that was sent, to tell a plain repeat from news. */
  copies: SpanRow[];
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

function takeIfLower(rank: string, keys: readonly (typeof TRACE_KEYS)[number][]): string {
  return takeIf(`${rank} IS NULL OR excluded.${rank} < ${rank}`, keys);
}

// Each merge is commutative and idempotent, so the order of writes cannot show. A write whose
// copies are all stored already leaves the revision alone, and so stores nothing.
const UPSERT_TRACES = `
  INSERT INTO traces (experiment_id, received_ms, ${traceColumns.names()})
  SELECT ${activeExperiment("?2")}, ?3, ${traceColumns.fromJson("j.value")} FROM ${BOUND_ROWS} j
  WHERE NOT EXISTS (
    SELECT 1 FROM traces t WHERE t.trace_id = unhex(j.value ->> 0) AND NOT EXISTS (
      SELECT 1 FROM json_each(j.value, '$[${traceColumns.length}]') copy WHERE NOT EXISTS (
        SELECT 1 FROM spans s WHERE s.trace_key = t.key
          AND s.span_id = unhex(copy.value ->> 0) AND s.checksum = copy.value ->> 1)))
  ON CONFLICT (trace_id) DO UPDATE SET
    revision = revision + 1,
    received_ms = max(received_ms, excluded.received_ms),
    content_bytes = content_bytes + excluded.content_bytes,
    span_count = span_count + excluded.span_count,
    totals_revision = max(totals_revision, 1),
    ${takeIf("revision = 0", SUM_KEYS)},
    ${takeIf("start_ms = 0 OR excluded.start_ms BETWEEN 1 AND start_ms", ["startMs"])},
    ${takeIf("excluded.end_ms > end_ms", ["endMs"])},
    ${takeIfLower("lead_rank", LEAD_KEYS)},
    ${takeIfLower("session_rank", SESSION_KEYS)},
    ${takeIfLower("user_rank", USER_KEYS)}
  RETURNING key, revision, span_count AS spanCount, lower(hex(lead_rank)) AS leadRank`;

/** The order of `rankOf` in ingest/rank.ts, for two copies of one span. */
function precedence(copy: string): string {
  return `(${copy}.parent_id IS NULL, ${copy}.start_ns > 0, -${copy}.start_ns, ${copy}.end_ns,
    ${copy}.fidelity, ${copy}.size, ${copy}.checksum)`;
}

const REPLACE_SPAN = `
  ON CONFLICT (trace_key, span_id) DO UPDATE SET
    revision = excluded.revision,
    ${new Columns(spans, SPAN_KEYS).each((name) => `${name} = excluded.${name}`)}
  WHERE excluded.checksum <> spans.checksum AND ${precedence("excluded")} > ${precedence("spans")}`;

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
  const traceRows = writes.map(({ trace, copies }) =>
    traceColumns.encode(
      trace,
      copies.map((copy) => [copy.spanId, copy.checksum]),
    ),
  );
  const places = writes.flatMap(({ trace, place }) =>
    place ? [[trace.traceId, place.packId, place.offset, place.length, place.receivedMs]] : [],
  );
  await db.checkRoom();
  const statements = [
    ...jsonBatches(traceRows).map((rows) => db.statement(UPSERT_TRACES, rows, experimentId, nowMs)),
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
