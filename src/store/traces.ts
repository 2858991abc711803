import { Fault } from "../fault.ts";
import { type Assessment, decodeAssessments, selectAssessmentsSql } from "./assessments.ts";
import { BOUND_IDS, Columns } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { traces } from "./schema.ts";
import { TOTALS_KEYS } from "./totals.ts";

const TRACE_KEYS = [
  "key",
  "traceId",
  "experimentId",
  "revision",
  "totalsRevision",
  "archivedRevision",
  "ranges",
  "receivedMs",
  "startMs",
  "endMs",
  "state",
  "name",
  "tags",
  "session",
  "user",
  "requestPreview",
  "responsePreview",
  ...TOTALS_KEYS,
] as const;

export type StoredTrace = Pick<typeof traces.$inferSelect, (typeof TRACE_KEYS)[number]> & {
  assessments: Assessment[];
};

/** A place in the order of search: newest first, then by trace ID. */
export interface Cursor {
  startMs: number;
  traceId: string;
}

const traceColumns = new Columns(traces, TRACE_KEYS);
const SELECT_TRACES = `SELECT ${traceColumns.select("t")} FROM traces t`;

/** Each experiment gives its own first rows from the index, so a page never sorts them all. */
const PAGE = `(
  SELECT page.key FROM json_each(?1) experiment CROSS JOIN traces page ON page.key IN (
    SELECT key FROM traces
    WHERE experiment_id = experiment.value AND start_ms <= ?2
      AND (start_ms < ?2 OR trace_id > unhex(?3))
    ORDER BY start_ms DESC, trace_id LIMIT ?4)
  ORDER BY page.start_ms DESC, page.trace_id LIMIT ?4)`;

export function traceNotFound(id: string): Fault {
  return new Fault("notFound", `Trace with ID '${id}' not found.`);
}

/** The two statements whose rows `decodeTraces` joins, for the traces `t` that match `where`. */
export function selectTraces(
  db: Database,
  where: string,
  ...values: (string | number)[]
): [D1PreparedStatement, D1PreparedStatement] {
  return [
    db.statement(`${SELECT_TRACES} WHERE ${where}`, ...values),
    db.statement(
      selectAssessmentsSql(`a.trace_id IN (SELECT t.trace_id FROM traces t WHERE ${where})`),
      ...values,
    ),
  ];
}

export function decodeTraces(traceRows: Row[], assessmentRows: Row[]): StoredTrace[] {
  const byTrace = Map.groupBy(decodeAssessments(assessmentRows), ({ traceId }) => traceId);
  return traceRows.map((row) => {
    const trace = traceColumns.decode<Pick<StoredTrace, "assessments">>(row);
    trace.assessments = byTrace.get(trace.traceId) ?? [];
    return trace;
  });
}

/** In the order asked for, without those that do not exist. */
export async function loadTraces(db: Database, traceIds: string[]): Promise<StoredTrace[]> {
  const rows = await db.batch(
    selectTraces(db, `t.trace_id IN ${BOUND_IDS}`, JSON.stringify(traceIds)),
  );
  return inOrderOf(traceIds, decodeTraces(...rows));
}

export function inOrderOf(traceIds: string[], found: StoredTrace[]): StoredTrace[] {
  const byId = new Map(found.map((trace) => [trace.traceId, trace]));
  return traceIds.flatMap((id) => byId.get(id) ?? []);
}

export async function listTraces(
  db: Database,
  experimentIds: number[],
  limit: number,
  after: Cursor = { startMs: Number.MAX_SAFE_INTEGER, traceId: "" },
): Promise<StoredTrace[]> {
  const experimentList = JSON.stringify([...new Set(experimentIds)]);
  const rows = await db.batch(
    selectTraces(db, `t.key IN ${PAGE}`, experimentList, after.startMs, after.traceId, limit),
  );
  return decodeTraces(...rows).sort(
    (a, b) => b.startMs - a.startMs || (a.traceId < b.traceId ? -1 : 1),
  );
}
