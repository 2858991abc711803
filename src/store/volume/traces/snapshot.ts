import { sql } from "drizzle-orm";
import { atOnce } from "../../../model/at-once.ts";
import { COST_KEYS } from "../../../model/cost.ts";
import { KiB, limits, MiB } from "../../../model/limits.ts";
import { FIDELITY } from "../../../model/rank.ts";
import type { ContentRef, SpanRef } from "../../../model/span.ts";
import type { StoredTrace } from "../../../model/trace.ts";
import { Columns } from "../../sql/columns.ts";
import type { Volume } from "../../sql/database.ts";
import { isContentOfTrace, selectContents } from "../content/read.ts";
import { type StoredPack, selectPacksOf } from "../packs/packs.ts";
import { hasTraceId } from "./edit.ts";
import { selectTracesById } from "./load.ts";
import { spans } from "./tables.ts";

/** Content up to this size comes with the snapshot, so that an ordinary trace takes one D1 call. */
const PRELOAD_BYTES = 256 * KiB;
/** D1 runs one query at a time, and gives this many rows in some tens of milliseconds. */
const SPANS_PER_CALL = 8000;
/** Twice the limit is allowed, because spans may arrive while the rows are being loaded. */
const MOST_REFS = 2 * limits.readableSpans;
/**
 * The rows of a large trace are loaded in these stretches at once. IDs are mostly random, so each has
 * about as many. No ID equals one of the bounds, which have other lengths.
 */
const ID_STRETCHES = [
  ["", "40"],
  ["40", "80"],
  ["80", "c0"],
  ["c0", "ff".repeat(9)],
] as const;
/** A large trace comes with its content too, if that takes no more than this once compressed. */
export const LARGE_PRELOAD_BYTES = 1.5 * MiB;
const ORDINARY_SPANS = 2000;

/** A trace, and where its spans are. */
export interface Snapshot {
  traceId: string;
  trace: StoredTrace;
  /**
   * Roots come first, and the other spans follow by start time. `loadSnapshots` leaves this empty
   * for a trace of more than `ORDINARY_SPANS` spans.
   */
  spans: SpanRef[];
  contents: ContentRef[];
  packs: Map<number, StoredPack>;
}

export const REF_KEYS = ["traceKey", "spanId", "revision", "size", ...COST_KEYS] as const;
const refColumns = new Columns(spans, [...REF_KEYS, "parentId", "startNs", "fidelity"]);
const SELECT_REFS = sql`SELECT ${refColumns.pack("s")} AS packed`;

type OrderedRef = ReturnType<typeof refColumns.unpack>;

function inReadingOrder(a: OrderedRef, b: OrderedRef): number {
  const rootsFirst = Number(a.parentId !== null) - Number(b.parentId !== null);
  if (rootsFirst !== 0) return rootsFirst;
  return (a.startNs === b.startNs ? a.spanId < b.spanId : a.startNs < b.startNs) ? -1 : 1;
}

/** Gives the spans, each with its carriers. A carrier is left out until its span has come. */
function withCarriers(refs: OrderedRef[]): OrderedRef[] {
  const isCarrier = ({ fidelity }: OrderedRef): boolean => fidelity === FIDELITY.carrier;
  const bySpan = Map.groupBy(refs.filter(isCarrier), ({ parentId }) => parentId);
  if (bySpan.size === 0) return refs;
  return refs
    .filter((ref) => !isCarrier(ref))
    .map((ref) => ({ ...ref, carriers: bySpan.get(ref.spanId) }));
}

/**
 * Loads snapshots in one call. The caller may pass span rows that it has loaded as `refs`.
 * Otherwise span and content rows are loaded only for traces of up to `ORDINARY_SPANS` spans.
 */
async function load(
  volume: Volume,
  traceIds: string[],
  maxWeight?: number,
  refs?: OrderedRef[],
): Promise<Snapshot[]> {
  const wanted = hasTraceId(traceIds);
  const withSpans = refs
    ? wanted
    : sql`${wanted} AND t.span_count + t.carrier_count <= ${ORDINARY_SPANS}`;
  const storedBytes = sql`(SELECT total(stored_size) FROM traces t CROSS JOIN contents c
    ON ${isContentOfTrace()} WHERE ${wanted})`;
  const withData = refs
    ? sql`${storedBytes} <= ${LARGE_PRELOAD_BYTES}`
    : sql`t.content_bytes <= ${PRELOAD_BYTES}`;
  const found = await volume.transact("traces.loadSnapshots", {
    spans: refs
      ? []
      : [
          sql`${SELECT_REFS} FROM traces t CROSS JOIN spans s ON s.trace_key = t.key WHERE ${withSpans}`,
        ],
    contents: selectContents(withSpans, withData),
    packs: selectPacksOf(wanted),
    traces: selectTracesById(volume, traceIds, maxWeight),
  });
  const spansByTrace = Map.groupBy(
    refs ?? found.spans.map(refColumns.unpack),
    (span) => span.traceKey,
  );
  const contentsByTrace = Map.groupBy(found.contents, (content) => content.traceKey);
  return found.traces.map((trace) => ({
    traceId: trace.traceId,
    trace,
    spans: withCarriers(spansByTrace.get(trace.key) ?? []).sort(inReadingOrder),
    contents: contentsByTrace.get(trace.key) ?? [],
    packs: found.packs,
  }));
}

/**
 * Gives the traces that exist as of one moment, in the order asked for. `maxWeight` is for
 * `inGroups`.
 */
export function loadSnapshots(
  volume: Volume,
  traceIds: string[],
  maxWeight?: number,
): Promise<Snapshot[]> {
  return load(volume, traceIds, maxWeight);
}

/**
 * Loads the snapshot of a trace of any size, in several calls if needed. Gives undefined if the
 * trace has been deleted, or has grown far beyond the number of spans that can be read.
 */
export async function loadWholeSnapshot(
  volume: Volume,
  { key, traceId, spanCount }: StoredTrace,
): Promise<Snapshot | undefined> {
  const [ordinary] = spanCount <= ORDINARY_SPANS ? await load(volume, [traceId]) : [];
  if (ordinary?.spans.length) return ordinary;

  let count = 0;
  async function loadStretch([start, end]: readonly [string, string]): Promise<OrderedRef[]> {
    const own: OrderedRef[] = [];
    for (let isFull = true; isFull && count <= MOST_REFS; ) {
      const next = sql`${SELECT_REFS} FROM spans s WHERE trace_key = ${key}
        AND span_id > unhex(${own.at(-1)?.spanId ?? start}) AND span_id < unhex(${end})
        ORDER BY span_id LIMIT ${SPANS_PER_CALL}`;
      const rows = await volume.query("spans.loadRefs", next);
      for (const row of rows) own.push(refColumns.unpack(row));
      count += rows.length;
      isFull = rows.length === SPANS_PER_CALL;
    }
    return own;
  }
  const refs = (await atOnce(ID_STRETCHES, loadStretch)).flat();
  if (count > MOST_REFS) return undefined;
  // The content rows and packs are loaded after the spans, so that they cover every revision that a
  // span refers to.
  return (await load(volume, [traceId], undefined, refs)).find(({ spans: own }) => own.length > 0);
}

const copyColumns = new Columns(spans, ["spanId", "endNs", "fidelity"]);

/**
 * A trace's experiment, if it exists, and the end and fidelity of the stored copy of each of its
 * spans.
 */
export async function loadStoredCopies(
  volume: Volume,
  traceId: string,
): Promise<{
  experimentId: number | undefined;
  copies: Map<string, { endNs: bigint; fidelity: number }>;
}> {
  const { owners, rows } = await volume.transact("spans.loadCopies", {
    owners: sql<{
      id: number;
    }>`SELECT experiment_id AS id FROM traces t WHERE ${hasTraceId([traceId])}`,
    rows: sql`SELECT ${copyColumns.select("s")} FROM traces t CROSS JOIN spans s ON s.trace_key = t.key
      WHERE ${hasTraceId([traceId])} LIMIT ${limits.readableSpans}`,
  });
  return {
    experimentId: owners[0]?.id,
    copies: new Map(rows.map(copyColumns.decode).map((copy) => [copy.spanId, copy])),
  };
}
