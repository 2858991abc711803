import { crc32 } from "node:zlib";
import type { Cost } from "../model/cost.ts";
import { limits } from "../model/limits.ts";
import { FIDELITY, rankOf } from "../model/rank.ts";
import { cut } from "../model/text.ts";
import { isBelievable, msFromNs } from "../model/time.ts";
import { TAGS } from "../model/trace-keys.ts";
import { isCarrier } from "../otlp/carrier.ts";
import { compressContent } from "../otlp/compression.ts";
import { encodeSpans, totalLength } from "../otlp/encode.ts";
import { type InstrumentationScope, type Span, STATUS_ERROR } from "../otlp/span.ts";
import type { ArchivePlace, SpanRow, TraceRow, TraceWrite } from "../store/volume/traces/write.ts";
import { findSaid } from "../translate/exchange.ts";
import { sessionOf, traceNameOf, userOf } from "../translate/facts.ts";
import { fidelityOf } from "../translate/fidelity.ts";
import { logLevelOf } from "../translate/log-level.ts";
import { preview } from "../translate/preview.ts";
import type { PriceList } from "../translate/pricing.ts";
import { rollUp, sumUp } from "../translate/roll-up.ts";
import { costOf, summarizeSpan } from "../translate/summary.ts";
import { innerTagsOf, traceTags } from "../translate/trace-tags.ts";

/** One copy of a span. A request may hold several with the same ID, of which the lowest rank wins. */
interface Copy {
  span: Span;
  row: SpanRow;
  rank: string;
}

const checksumByScope = new WeakMap<InstrumentationScope, number>();

/** Some spans of one trace. A restore also gives the costs that they had, and where they are. */
export interface Arrived {
  spans: Span[];
  pricedAt?(spanId: string): Cost;
  place?: ArchivePlace;
}

interface Indexed {
  rows: Pick<TraceWrite, "trace" | "spans" | "place">;
  pieces: Uint8Array[];
}

/** Turns each trace's spans into its rows and content. */
export function prepareTraces(traces: Arrived[], prices: PriceList): TraceWrite[] {
  // Taking all traces through one stage at a time is faster, since that stage's code and tables then
  // stay in the processor's caches.
  return traces
    .map((arrived) => index(arrived, prices))
    .map(({ rows, pieces }) => Object.assign(rows, compressContent(pieces)));
}

function index({ spans, pricedAt, place }: Arrived, prices: PriceList): Indexed {
  const copies = spans
    .map((span) => asCopy(span, prices))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const winners = new Map<string, Copy>();
  for (const copy of copies) {
    if (!winners.has(copy.row.spanId)) winners.set(copy.row.spanId, copy);
  }
  const rows = Array.from(winners.values(), ({ row }) => row);
  const spanRows = rows.filter(({ fidelity }) => fidelity !== FIDELITY.carrier);
  const kept = Array.from(winners.values(), ({ span }) => span);
  const pieces = encodeSpans(kept);
  const [lead] = copies as [Copy];
  const [sessionRank, session] = firstNamed(copies, sessionOf);
  const [userRank, user] = firstNamed(copies, userOf);
  const [innerTagsRank, innerTags] = firstNamed(copies, innerTagsOf);
  const request = findSaid(copies, "user");
  const response = findSaid(copies, "assistant");
  // The usual trace takes these four values from its root, and is spared storing that rank again.
  const rankToStore = (rank: string | null | undefined, value: unknown): string | null =>
    rank === lead.rank && value !== null ? null : (rank ?? null);
  const { [TAGS.name]: taggedName, ...tags } = traceTags(lead.span);
  const { totals } = rollUp(spanRows, prices);
  if (pricedAt) {
    for (const row of rows) Object.assign(row, pricedAt(row.spanId));
    Object.assign(totals, sumUp(rows.filter(({ counted }) => counted)));
  }

  // The times of log records count only while the trace has no span.
  const { startMs, endMs } = timeSpanOf(
    copies.filter(({ span }) => isCarrier(span) === isCarrier(lead.span)),
  );
  const trace: TraceRow = {
    traceId: lead.span.traceId,
    contentBytes: totalLength(pieces),
    spanCount: spanRows.length,
    carrierCount: rows.length - spanRows.length,
    hasOrphans: rows.some(({ parentId }) => parentId !== null && !winners.has(parentId)),
    sessionRank: rankToStore(sessionRank, session),
    session,
    userRank: rankToStore(userRank, user),
    user,
    leadRank: lead.rank,
    state: lead.row.status === STATUS_ERROR ? "ERROR" : "OK",
    name: taggedName ?? traceNameOf(lead.span) ?? lead.row.name,
    tags,
    innerTagsRank,
    innerTags,
    requestRank: rankToStore(request?.rank, request?.value),
    requestPreview: preview(request?.value, "user"),
    responseRank: rankToStore(response?.rank, response?.value),
    responsePreview: preview(response?.value, "assistant"),
    startMs,
    endMs,
    ...totals,
  };
  return { rows: { trace, spans: rows, place }, pieces };
}

function asCopy(span: Span, prices: PriceList): Copy {
  const summary = summarizeSpan(span);
  const checksum = crc32(span.bytes, checksumOf(span.scope));
  const { inputCost, outputCost, totalCost, costIsStated } = costOf(span, summary, prices);
  // V8 copies an object quickly only if its spread comes first, and at most twelve fields follow.
  const row = {
    ...summary,
    inputCost,
    outputCost,
    totalCost,
    costIsStated,
    size: span.bytes.length,
    checksum,
    fidelity: fidelityOf(span),
    logLevel: logLevelOf(span),
    firstEvent: span.firstEvent === undefined ? null : cut(span.firstEvent, limits.nameChars),
    // The roll-up fills these in.
    counted: false,
    inheritedModel: null,
    inheritedProvider: null,
  };
  return { span, row, rank: rankOf(row) };
}

function checksumOf(scope: InstrumentationScope): number {
  const checksum = checksumByScope.get(scope) ?? crc32(scope.head, crc32(scope.resource.head));
  checksumByScope.set(scope, checksum);
  return checksum;
}

// The next two functions also look at the copies that lose. Had each copy come in a request of its
// own, it would have left its session and its times on the trace, and the split must not matter.

function firstNamed<T>(
  copies: Copy[],
  nameOf: (span: Span) => T | null,
): [rank: string, name: T] | [null, null] {
  for (const { span, rank } of copies) {
    const name = nameOf(span);
    if (name !== null) return [rank, name];
  }
  return [null, null];
}

/** `MERGES` in store/volume/traces/merge.ts merges two such results by the same rule. */
function timeSpanOf(copies: Copy[]): { startMs: number; endMs: number } {
  const best = (times: number[], pick: (a: number, b: number) => number): number => {
    const believable = times.filter(isBelievable);
    const known = believable.length > 0 ? believable : times.filter((ms) => ms > 0);
    return known.reduce((a, b) => pick(a, b), known[0] ?? 0);
  };
  return {
    startMs: best(
      copies.map(({ row }) => msFromNs(row.startNs)),
      Math.min,
    ),
    endMs: best(
      copies.map(({ row }) => msFromNs(row.endNs)),
      Math.max,
    ),
  };
}
