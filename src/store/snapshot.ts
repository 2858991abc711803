import { KiB, limits } from "../limits.ts";
import { COST_KEYS, type Cost } from "../translate/cost.ts";
import { BOUND_IDS, Columns } from "./columns.ts";
import { asContentRefs, type ContentRef, listContentsSql } from "./contents.ts";
import type { Database, Row } from "./database.ts";
import { decodePacks, type StoredPack, selectPacksSql } from "./packs.ts";
import { spans, traces } from "./schema.ts";
import { decodeTraces, inOrderOf, type StoredTrace, selectTracesById } from "./traces.ts";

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
  packs: Map<number, StoredPack>;
}

const spanRefColumns = new Columns(spans, ["traceKey", "spanId", "revision", "size", ...COST_KEYS]);

export const SPAN_REF = `${spanRefColumns.pack("s")} AS packed`;

export function asSpanRefs(rows: Row[]): SpanRef[] {
  return rows.map(({ packed }) => spanRefColumns.unpack(packed));
}

const WANTED = `t.trace_id IN ${BOUND_IDS}`;
const WITHIN_MAX = `${WANTED} AND t.span_count <= ?2`;

const SELECT_SPAN_REFS = `
  SELECT ${SPAN_REF} FROM traces t CROSS JOIN spans s ON s.trace_key = t.key
  WHERE ${WITHIN_MAX} ORDER BY s.parent_id IS NOT NULL, s.start_ns, s.span_id`;

const SELECT_CONTENTS = listContentsSql(WITHIN_MAX, `t.content_bytes <= ${PRELOAD_BYTES}`);

const SELECT_PACKS = selectPacksSql(WANTED);

/** In the order asked for, without the traces that do not exist. */
export async function loadSnapshots(
  db: Database,
  traceIds: string[],
  maxSpans: number,
): Promise<Snapshot[]> {
  const ids = JSON.stringify(traceIds);
  const [spanRows, contentRows, packRows, traceRows] = await db.batch([
    db.statement(SELECT_SPAN_REFS, ids, maxSpans),
    db.statement(SELECT_CONTENTS, ids, maxSpans),
    db.statement(SELECT_PACKS, ids),
    selectTracesById(db, traceIds),
  ]);
  const spansByTrace = Map.groupBy(asSpanRefs(spanRows), (span) => span.traceKey);
  const contentsByTrace = Map.groupBy(asContentRefs(contentRows), (content) => content.traceKey);
  const packs = decodePacks(packRows);
  return inOrderOf(traceIds, decodeTraces(traceRows)).map((trace) => ({
    trace,
    spans: spansByTrace.get(trace.key) ?? [],
    contents: contentsByTrace.get(trace.key) ?? [],
    packs,
  }));
}

const whereaboutsColumns = new Columns(traces, ["key", "traceId", "contentBytes", "ranges"]);

/** Where the content of the traces of up to `maxBytes` is, with that of up to `inlineBytes`. */
export async function loadWhereabouts(
  db: Database,
  traceIds: string[],
  maxBytes: number,
  inlineBytes: number,
): Promise<
  { traces: Pick<StoredTrace, "key" | "traceId" | "contentBytes" | "ranges">[] } & Pick<
    Snapshot,
    "contents" | "packs"
  >
> {
  const ids = JSON.stringify(traceIds);
  const where = `${WANTED} AND t.content_bytes <= ${maxBytes}`;
  const [traceRows, contentRows, packRows] = await db.batch([
    db.statement(`SELECT ${whereaboutsColumns.select("t")} FROM traces t WHERE ${where}`, ids),
    db.statement(listContentsSql(where, `t.content_bytes <= ${inlineBytes}`), ids),
    db.statement(SELECT_PACKS, ids),
  ]);
  return {
    traces: traceRows.map((row) => whereaboutsColumns.decode(row)),
    contents: asContentRefs(contentRows),
    packs: decodePacks(packRows),
  };
}

const copyColumns = new Columns(spans, ["spanId", "endNs", "fidelity"]);

/** A trace's experiment, if it exists, and what ranks the stored copy of each of its spans. */
export async function loadStoredCopies(
  db: Database,
  traceId: string,
): Promise<{
  experimentId: number | undefined;
  copies: Map<string, { endNs: bigint; fidelity: number }>;
}> {
  const [[trace], rows] = await db.batch([
    db.statement("SELECT experiment_id AS id FROM traces WHERE trace_id = unhex(?1)", traceId),
    db.statement(
      `SELECT ${copyColumns.select("s")} FROM traces t CROSS JOIN spans s ON s.trace_key = t.key
       WHERE t.trace_id = unhex(?1) LIMIT ${limits.readableSpans}`,
      traceId,
    ),
  ]);
  const copies = rows.map((row) => copyColumns.decode(row));
  return {
    experimentId: trace?.id as number | undefined,
    copies: new Map(copies.map((copy) => [copy.spanId, copy])),
  };
}
