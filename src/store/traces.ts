import { Fault } from "../fault.ts";
import { inOrder } from "../group.ts";
import { limits } from "../limits.ts";
import { ASSESSMENT_RESULT, type Assessment, decodeAssessments } from "./assessments.ts";
import { BOUND_IDS, BOUND_LIST, Columns } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { type Label, labelColumns } from "./labels.ts";
import { STATED, traces } from "./schema.ts";
import { TOTALS_KEYS } from "./totals.ts";
import { inGroups, TooHeavy, traceWeightSql } from "./trace-weights.ts";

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
  "isOpen",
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
};

const QUIET_MS = limits.quietMinutes * 60_000;

/** An open trace is in progress until it has been quiet for long. Nothing has to be written then. */
export function stateOf(trace: StoredTrace, nowMs: number): StoredTrace["state"] {
  return trace.isOpen && trace.receivedMs > nowMs - QUIET_MS ? "IN_PROGRESS" : trace.state;
}

export function stateSql(nowMs: string): string {
  return `iif(t.is_open AND t.received_ms > ${nowMs} - ${QUIET_MS}, 'IN_PROGRESS', t.state)`;
}

/** Needs totals that are not stale. */
export function isIncomplete(trace: StoredTrace): boolean {
  return trace.hasOrphans || trace.isOpen || awaitsSpans(trace);
}

export const IS_INCOMPLETE = `(t.has_orphans OR t.is_open
  OR t.span_count < coalesce(nullif(t.stated_span_count, 0), 1))`;

const traceColumns = new Columns(traces, TRACE_KEYS);

export function traceNotFound(id: string): Fault {
  return new Fault("notFound", `Trace with ID '${id}' not found.`);
}

const NO_ASSESSMENT = "NULL, NULL, NULL, NULL, NULL";

// A result has one shape, so the rows of three tables share it. The first names the columns.
const selectParts = (packedTrace: string, fits = "true"): string => `
  SELECT chosen.*, 'assessment' AS part, ${ASSESSMENT_RESULT}
  FROM chosen CROSS JOIN assessments a ON a.trace_id = unhex(chosen.id) WHERE ${fits}
  UNION ALL SELECT chosen.*, 'label', ${labelColumns.pack("l")}, ${NO_ASSESSMENT}
  FROM chosen CROSS JOIN labels l ON l.trace_id = unhex(chosen.id) WHERE ${fits}
  UNION ALL SELECT chosen.*, 'trace', iif(${fits}, ${packedTrace}, NULL), ${NO_ASSESSMENT}
  FROM chosen CROSS JOIN traces t ON t.trace_id = unhex(chosen.id)`;

const WHOLE = selectParts(traceColumns.pack("t"));
const WHOLE_IF_LIGHT = selectParts(traceColumns.pack("t"), "(SELECT fits FROM verdict)");

const FOR_MANIFEST = selectParts(
  traceColumns.pack("t", {
    requestPreview: `t.stated & ${STATED.requestPreview}`,
    responsePreview: `t.stated & ${STATED.responsePreview}`,
  }),
);

/**
 * For `decodeTraces`. `chosen` selects each trace's `id` in hex, and its columns stay in the rows.
 * With `maxWeight`, which is SQL, they have a `weight` too.
 */
export function selectTracesSql(chosen: string, maxWeight?: string): string {
  if (maxWeight === undefined) return `WITH chosen AS MATERIALIZED (${chosen}) ${WHOLE}`;
  return `WITH listed AS MATERIALIZED (${chosen}),
    chosen AS MATERIALIZED (SELECT *, ${traceWeightSql("unhex(listed.id)")} AS weight FROM listed),
    verdict AS MATERIALIZED (SELECT total(weight) <= ${maxWeight} AS fits FROM chosen)
    ${WHOLE_IF_LIGHT}`;
}

export function isTraceRow(row: Row): boolean {
  return row.part === "trace";
}

/** Throws `TooHeavy` if the query gave only the traces' weights. */
export function decodeTraces(rows: Row[]): StoredTrace[] {
  const {
    trace: own = [],
    assessment = [],
    label = [],
  } = Object.groupBy(rows, (row) => row.part as string);
  if (own[0]?.packed === null) {
    throw new TooHeavy(
      new Map(own.map((row) => [String(row.id).toLowerCase(), Number(row.weight)])),
    );
  }
  const assessments = Map.groupBy(decodeAssessments(assessment), ({ traceId }) => traceId);
  const labels = Map.groupBy(
    label.map(({ packed }) => labelColumns.unpack(packed)),
    ({ traceId }) => traceId,
  );
  return own.map(({ packed }) => {
    const trace = traceColumns.unpack(packed) as StoredTrace;
    trace.assessments = assessments.get(trace.traceId) ?? [];
    trace.labels = labels.get(trace.traceId) ?? [];
    return trace;
  });
}

const CHOOSE = "SELECT hex(t.trace_id) AS id FROM traces t WHERE";

export function selectTracesById(
  db: Database,
  traceIds: string[],
  maxWeight?: number,
): D1PreparedStatement {
  const chosen = `${CHOOSE} t.trace_id IN ${BOUND_IDS} AND ${db.reaches("t.experiment_id")}`;
  const ids = JSON.stringify(traceIds);
  return maxWeight === undefined
    ? db.statement(selectTracesSql(chosen), ids)
    : db.statement(selectTracesSql(chosen, "?2"), ids, maxWeight);
}

/** Without the previews that come from spans, which a manifest does not hold. */
export function selectForManifest(db: Database, keys: number[]): D1PreparedStatement {
  const chosen = `${CHOOSE} t.key IN ${BOUND_LIST}`;
  return db.statement(
    `WITH chosen AS MATERIALIZED (${chosen}) ${FOR_MANIFEST}`,
    JSON.stringify(keys),
  );
}

/** In the order asked for, without those that do not exist. See `inGroups`. */
export function loadTraceGroups(
  db: Database,
  traceIds: string[],
): AsyncGenerator<{ traceIds: string[]; loaded: StoredTrace[] }> {
  return inGroups(db, traceIds, async (ids, maxWeight) =>
    inOrderOf(ids, decodeTraces(await db.all(selectTracesById(db, ids, maxWeight)))),
  );
}

/** For one trace, or a very few: only the last group's memory is counted. */
export async function loadTraces(db: Database, traceIds: string[]): Promise<StoredTrace[]> {
  const groups = await Array.fromAsync(loadTraceGroups(db, traceIds));
  return groups.flatMap(({ loaded }) => loaded);
}

export async function loadForManifest(db: Database, keys: number[]): Promise<StoredTrace[]> {
  return decodeTraces(await db.all(selectForManifest(db, keys)));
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
