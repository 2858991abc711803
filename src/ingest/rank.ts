import type { SpanRow } from "../store/write.ts";
import { FIDELITY } from "../translate/fidelity.ts";

const MAX_64 = 2n ** 64n - 1n;
const MAX_32 = 2 ** 32 - 1;

/**
 * One total order over all copies of all spans of a trace, as hex in which lower comes first: a
 * root, then the earlier start, then by span ID; and of two copies, the later end, the higher
 * fidelity, the larger, the higher checksum. It picks the winning copy of a span and the lead span
 * of a trace, so the lead is always a winner.
 * `precedence` in store/write.ts is the same order in SQL.
 */
export function rankOf(span: SpanRow): string {
  return (
    (span.parentId === null ? "00" : "01") +
    hex(span.startNs || MAX_64, 16) +
    span.spanId +
    hex(MAX_64 - span.endNs, 16) +
    hex(FIDELITY.typed - span.fidelity, 2) +
    hex(MAX_32 - span.size, 8) +
    hex(MAX_32 - span.checksum, 8)
  );
}

function hex(value: number | bigint, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}
