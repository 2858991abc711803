import type { SpanSummary } from "./span.ts";

/** MLflow's SDKs send one span in up to three forms, which keep more or less of it. */
export const FIDELITY = {
  /** No span at all, but a carrier of its parent's log records. See otlp/carrier.ts. */
  carrier: -2,
  /** The form from the SDKs' OTLP exporter, in which the number 5 has become the text "5". */
  stringified: -1,
  /** Python's `traces.json`, which has no resource. */
  bare: 0,
  ordinary: 1,
  /** TypeScript's `traces.json`, the only form in which that SDK keeps types. */
  typed: 2,
} as const;

/** What a copy of a span is ranked by. `size` and `checksum` are those of its bytes. */
export type Ranked = Pick<SpanSummary, "spanId" | "parentId" | "startNs" | "endNs"> &
  Record<"fidelity" | "size" | "checksum", number>;

const MAX_64 = 2n ** 64n - 1n;
const MAX_32 = 2n ** 32n - 1n;

/**
 * Puts all copies of all spans of a trace in one order, as hex text in which lower comes first.
 *
 * Roots come first and carriers last. Then come earlier starts, then lower span IDs. Of two copies
 * that tie so far, the first is the one that ends later, then has the higher fidelity, then is
 * larger, then has the higher checksum. The first copy of a span wins, and the first span of a trace
 * is its lead.
 *
 * `precedence` in store/volume/traces/write.ts is the same order in SQL, which a property test
 * checks.
 */
export function rankOf(span: Ranked): string {
  return [
    span.parentId === null ? "00" : span.fidelity === FIDELITY.carrier ? "02" : "01",
    earliestFirst(span.startNs || MAX_64),
    span.spanId,
    latestFirst(span.endNs),
    hex(BigInt(FIDELITY.typed - span.fidelity), 2),
    hex(MAX_32 - BigInt(span.size), 8),
    hex(MAX_32 - BigInt(span.checksum), 8),
  ].join("");
}

/** A time as part of a rank, such that an earlier time comes first. */
export function earliestFirst(ns: bigint): string {
  return hex(ns, 16);
}

/** A time as part of a rank, such that a later time comes first. */
export function latestFirst(ns: bigint): string {
  return hex(MAX_64 - ns, 16);
}

/** V8 prints a bigint in hex many times faster than a large number. */
function hex(value: bigint, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}
