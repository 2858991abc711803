import { KiB } from "../limits.ts";
import { COST_KEYS, type Cost } from "../translate/cost.ts";
import { BOUND_IDS, Columns } from "./columns.ts";
import { asContentRefs, type ContentRef, listContentsSql } from "./contents.ts";
import type { Database, Row } from "./database.ts";
import type { PackLocation } from "./packs.ts";
import { spans } from "./schema.ts";
import { decodeTraces, inOrderOf, type StoredTrace, selectTraces } from "./traces.ts";

/** Content up to this size comes with the snapshot, so an ordinary trace takes one D1 call. */
const PRELOAD_BYTES = 256 * KiB;

/** Where the winning copy of a span is, and what it was priced at. */
export interface SpanRef extends Cost {
  traceKey: number;
  spanId: string;
  revision: number;
  size: number;
}

/** A trace and the whereabouts of its spans, as of one moment. */
export interface Snapshot {
  trace: StoredTrace;
  /** Roots first, then by start. Empty if the trace has more spans than were asked for. */
  spans: SpanRef[];
  contents: ContentRef[];
  packs: Map<number, PackLocation>;
}

export const spanRefColumns = new Columns(spans, [
  "traceKey",
  "spanId",
  "revision",
  "size",
  ...COST_KEYS,
]);

export function asSpanRefs(rows: Row[]): SpanRef[] {
  return rows.map((row) => spanRefColumns.decode(row));
}

const WANTED = `t.trace_id IN ${BOUND_IDS}`;
const WITHIN_MAX = `${WANTED} AND t.span_count <= ?2`;

const SELECT_SPAN_REFS = `
  SELECT ${spanRefColumns.select("s")} FROM traces t CROSS JOIN spans s ON s.trace_key = t.key
  WHERE ${WITHIN_MAX} ORDER BY s.parent_id IS NOT NULL, s.start_ns, s.span_id`;

const SELECT_CONTENTS = listContentsSql(WITHIN_MAX, `t.content_bytes <= ${PRELOAD_BYTES}`);

const SELECT_PACKS = `
  SELECT id, archive_url AS archiveUrl, path FROM packs WHERE id IN (
    SELECT r.value ->> 0 FROM traces t, json_each(t.ranges) r WHERE ${WANTED})`;

/** In the order asked for, without the traces that do not exist. */
export async function loadSnapshots(
  db: Database,
  traceIds: string[],
  maxSpans: number,
): Promise<Snapshot[]> {
  const ids = JSON.stringify(traceIds);
  const [traceRows, assessmentRows, spanRows, contentRows, packRows] = await db.batch([
    ...selectTraces(db, WANTED, ids),
    db.statement(SELECT_SPAN_REFS, ids, maxSpans),
    db.statement(SELECT_CONTENTS, ids, maxSpans),
    db.statement(SELECT_PACKS, ids),
  ]);
  const spansByTrace = Map.groupBy(asSpanRefs(spanRows), (span) => span.traceKey);
  const contentsByTrace = Map.groupBy(asContentRefs(contentRows), (content) => content.traceKey);
  const packs = new Map((packRows as unknown as PackLocation[]).map((pack) => [pack.id, pack]));
  return inOrderOf(traceIds, decodeTraces(traceRows, assessmentRows)).map((trace) => ({
    trace,
    spans: spansByTrace.get(trace.key) ?? [],
    contents: contentsByTrace.get(trace.key) ?? [],
    packs,
  }));
}
