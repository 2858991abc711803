import { Fault } from "../fault.ts";
import { inOrder } from "../group.ts";
import { limits } from "../limits.ts";
import { type Assessment, decodeAssessments, selectAssessmentsSql } from "./assessments.ts";
import { BOUND_IDS, BOUND_LIST, Columns } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { type Label, SELECT_LABELS } from "./labels.ts";
import { STATED, traces } from "./schema.ts";
import { TOTALS_KEYS } from "./totals.ts";

const TRACE_KEYS = [
  "key",
  "traceId",
  "experimentId",
  "revision",
  "totalsRevision",
  "archivedRevision",
  "archivalFailed",
  "edits",
  "stated",
  "ranges",
  "receivedMs",
  "contentBytes",
  "startMs",
  "endMs",
  "state",
  "name",
  "tags",
  "session",
  "user",
  "requestPreview",
  "responsePreview",
  "statedTags",
  "statedTotals",
  "statedSpanCount",
  "metadata",
  "clientRequestId",
  ...TOTALS_KEYS,
] as const;

export type StoredTrace = Pick<typeof traces.$inferSelect, (typeof TRACE_KEYS)[number]> & {
  assessments: Assessment[];
  labels: Label[];
  /** 1 while neither a root nor a client has said how it ended. */
  isOpen: number;
};

/** A root's rank starts with a zero byte. */
const IS_OPEN = `(t.lead_rank >= x'01' AND NOT t.stated & ${STATED.state})`;
const QUIET_MS = limits.quietMinutes * 60_000;

/** An open trace is in progress until it has been quiet for long. Nothing has to be written then. */
export function stateOf(trace: StoredTrace, nowMs: number): StoredTrace["state"] {
  return trace.isOpen && trace.receivedMs > nowMs - QUIET_MS ? "IN_PROGRESS" : trace.state;
}

export function stateSql(nowMs: string): string {
  return `iif(${IS_OPEN} AND t.received_ms > ${nowMs} - ${QUIET_MS}, 'IN_PROGRESS', t.state)`;
}

/** Needs totals that are not stale. */
export function isIncomplete(trace: StoredTrace): boolean {
  return trace.hasOrphans || trace.isOpen === 1 || awaitsSpans(trace);
}

export const IS_INCOMPLETE = `(t.has_orphans OR ${IS_OPEN}
  OR t.span_count < coalesce(nullif(t.stated_span_count, 0), 1))`;

const traceColumns = new Columns(traces, TRACE_KEYS);
const SELECT_TRACES = `SELECT ${traceColumns.select("t")}, ${IS_OPEN} AS isOpen FROM traces t`;

export function traceNotFound(id: string): Fault {
  return new Fault("notFound", `Trace with ID '${id}' not found.`);
}

export type TraceRows = [traces: Row[], assessments: Row[], labels: Row[]];

/** The statements whose rows `decodeTraces` joins, for the traces `t` that match `where`. */
export function selectTraces(
  db: Database,
  where: string,
  ...values: (string | number)[]
): [D1PreparedStatement, D1PreparedStatement, D1PreparedStatement] {
  const theirs = `IN (SELECT t.trace_id FROM traces t WHERE ${where})`;
  return [
    db.statement(`${SELECT_TRACES} WHERE ${where}`, ...values),
    db.statement(selectAssessmentsSql(`a.trace_id ${theirs}`), ...values),
    db.statement(`${SELECT_LABELS} WHERE l.trace_id ${theirs}`, ...values),
  ];
}

export function decodeTraces([traceRows, assessmentRows, labelRows]: TraceRows): StoredTrace[] {
  const assessments = Map.groupBy(decodeAssessments(assessmentRows), ({ traceId }) => traceId);
  const labels = Map.groupBy(labelRows as Label[], ({ traceId }) => traceId);
  return traceRows.map((row) => {
    const trace = traceColumns.decode<Pick<StoredTrace, "assessments" | "labels" | "isOpen">>(row);
    trace.assessments = assessments.get(trace.traceId) ?? [];
    trace.labels = labels.get(trace.traceId) ?? [];
    return trace;
  });
}

export function selectTracesById(
  db: Database,
  traceIds: string[],
): ReturnType<typeof selectTraces> {
  return selectTraces(
    db,
    `t.trace_id IN ${BOUND_IDS} AND ${db.reaches("t.experiment_id")}`,
    JSON.stringify(traceIds),
  );
}

/** In the order asked for, without those that do not exist. */
export async function loadTraces(db: Database, traceIds: string[]): Promise<StoredTrace[]> {
  if (traceIds.length === 0) return [];
  return inOrderOf(traceIds, decodeTraces(await db.batch(selectTracesById(db, traceIds))));
}

export async function loadTracesByKey(db: Database, keys: number[]): Promise<StoredTrace[]> {
  return decodeTraces(
    await db.batch(selectTraces(db, `t.key IN ${BOUND_LIST}`, JSON.stringify(keys))),
  );
}

export function inOrderOf(traceIds: string[], found: StoredTrace[]): StoredTrace[] {
  return inOrder(traceIds, found, ({ traceId }) => traceId);
}

/** Whether a client has announced spans that are not stored. Needs totals that are not stale. */
export function awaitsSpans({ spanCount, statedSpanCount }: StoredTrace): boolean {
  return spanCount < (statedSpanCount || 1);
}

/** Each with the revisions that it holds. */
export function archivedRanges({ ranges }: Pick<StoredTrace, "ranges">): {
  packId: number;
  offset: number;
  length: number;
  first: number;
  last: number;
}[] {
  return ranges.map(([packId, offset, length, last], index) => {
    const first = (ranges[index - 1]?.[3] ?? 0) + 1;
    return { packId, offset, length, first, last };
  });
}
