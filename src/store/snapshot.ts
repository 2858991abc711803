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
/** D1 runs one query at a time, and gives this many rows in some tens of milliseconds. */
const SPANS_PER_CALL = 8000;
const ORDINARY_SPANS = 2000;

/** Where the winning copy of a span is, and what it was priced at. */
export interface SpanRef extends Cost {
  traceKey: number;
  spanId: string;
  revision: number;
  size: number;
}

/** A trace and the whereabouts of its spans. */
export interface Snapshot {
  trace: StoredTrace;
  /** Roots first, then by start. `loadSnapshots` leaves those of a large trace out. */
  spans: SpanRef[];
  contents: ContentRef[];
  packs: Map<number, StoredPack>;
}

const REF_KEYS = ["traceKey", "spanId", "revision", "size", ...COST_KEYS] as const;
const spanRefColumns = new Columns(spans, REF_KEYS);
const orderedColumns = new Columns(spans, [...REF_KEYS, "parentId", "startNs"]);

export const SPAN_REF = `${spanRefColumns.pack("s")} AS packed`;

export function asSpanRefs(rows: Row[]): SpanRef[] {
  return rows.map(({ packed }) => spanRefColumns.unpack(packed));
}

const WANTED = `t.trace_id IN ${BOUND_IDS}`;
const WITHIN_MAX = `${WANTED} AND t.span_count <= ?2`;

const SELECT_SPANS = `
  SELECT ${orderedColumns.pack("s")} AS packed FROM traces t CROSS JOIN spans s ON s.trace_key = t.key
  WHERE ${WITHIN_MAX}`;

const SELECT_MORE_SPANS = `
  SELECT ${orderedColumns.pack("s")} AS packed FROM spans s
  WHERE trace_key = ?1 AND span_id > unhex(?2) ORDER BY span_id LIMIT ${SPANS_PER_CALL}`;

const SELECT_CONTENTS = listContentsSql(WITHIN_MAX, `t.content_bytes <= ${PRELOAD_BYTES}`);

const SELECT_PACKS = selectPacksSql(WANTED);

type OrderedRef = ReturnType<typeof orderedColumns.unpack>;

function inReadingOrder(a: OrderedRef, b: OrderedRef): number {
  const rootsFirst = Number(a.parentId !== null) - Number(b.parentId !== null);
  if (rootsFirst !== 0) return rootsFirst;
  return (a.startNs === b.startNs ? a.spanId < b.spanId : a.startNs < b.startNs) ? -1 : 1;
}

function selectPlaces(
  db: Database,
  traceIds: string[],
  maxSpans: number,
  maxWeight?: number,
): [D1PreparedStatement, D1PreparedStatement, D1PreparedStatement] {
  const ids = JSON.stringify(traceIds);
  return [
    db.statement(SELECT_CONTENTS, ids, maxSpans),
    db.statement(SELECT_PACKS, ids),
    selectTracesById(db, traceIds, maxWeight),
  ];
}

function asSnapshots(
  traceIds: string[],
  refs: OrderedRef[],
  [contentRows, packRows, traceRows]: [Row[], Row[], Row[]],
): Snapshot[] {
  const spansByTrace = Map.groupBy(refs, (span) => span.traceKey);
  const contentsByTrace = Map.groupBy(asContentRefs(contentRows), (content) => content.traceKey);
  const packs = decodePacks(packRows);
  return inOrderOf(traceIds, decodeTraces(traceRows)).map((trace) => ({
    trace,
    spans: spansByTrace.get(trace.key)?.sort(inReadingOrder) ?? [],
    contents: contentsByTrace.get(trace.key) ?? [],
    packs,
  }));
}

/**
 * As of one moment. In the order asked for, without the traces that do not exist. `maxWeight` is
 * for `inGroups`.
 */
export async function loadSnapshots(
  db: Database,
  traceIds: string[],
  maxWeight?: number,
): Promise<Snapshot[]> {
  const [spanRows, ...places] = await db.batch([
    db.statement(SELECT_SPANS, JSON.stringify(traceIds), ORDINARY_SPANS),
    ...selectPlaces(db, traceIds, ORDINARY_SPANS, maxWeight),
  ]);
  const refs = spanRows.map(({ packed }) => orderedColumns.unpack(packed));
  return asSnapshots(traceIds, refs, places);
}

/** For a trace of any size. Undefined if it has been deleted, or has grown past all limits. */
export async function loadWholeSnapshot(
  db: Database,
  { key, traceId, spanCount }: StoredTrace,
): Promise<Snapshot | undefined> {
  const [ordinary] = spanCount <= ORDINARY_SPANS ? await loadSnapshots(db, [traceId]) : [];
  if (ordinary?.spans.length) return ordinary;

  // The margin is for spans that arrive meanwhile.
  const maxSpans = 2 * limits.readableSpans;
  const refs: OrderedRef[] = [];
  for (let isFull = true; isFull; ) {
    if (refs.length > maxSpans) return undefined;
    const rows = await db.all(db.statement(SELECT_MORE_SPANS, key, refs.at(-1)?.spanId ?? ""));
    for (const { packed } of rows) refs.push(orderedColumns.unpack(packed));
    isFull = rows.length === SPANS_PER_CALL;
  }
  // After the spans, so that it has a place for every revision that they name.
  const places = await db.batch(selectPlaces(db, [traceId], Number.MAX_SAFE_INTEGER));
  return asSnapshots([traceId], refs, places).find(({ spans: own }) => own.length > 0);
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
