import { DELIMITED, delimitedHeader, Fields } from "./wire.ts";

// Protobuf has no mark for its end, so a message that is cut between two fields still looks whole.
// The counted form is a `TracesData` with one more field, which OTLP's parsers skip. It comes first
// and empty, to say that counts will follow, and last with the number of spans of each trace.
// The counts are of the same read as the spans, so a span that arrives meanwhile cannot upset them,
// and they are in the body because a proxy may drop a header.

export const COUNTED_TYPE = "application/vnd.spanloft.counted+protobuf";

/** The highest number whose tag is one byte. `TracesData` uses only 1. */
const COUNTS_FIELD = 15;

/** By trace ID in hex. */
export type SpanCounts = Record<string, number>;

export function countsOpening(): Buffer {
  return Buffer.from(delimitedHeader(COUNTS_FIELD, 0));
}

export function countsClosing(counts: SpanCounts): Buffer {
  const text = Buffer.from(JSON.stringify(counts));
  return Buffer.concat([delimitedHeader(COUNTS_FIELD, text.length), text]);
}

/** Empty if the message ends before its counts. Undefined if it is plain OTLP, which has none. */
export function countsIn(message: Buffer): SpanCounts | undefined {
  let counts: SpanCounts | undefined = message.length === 0 ? {} : undefined;
  for (const fields = new Fields(message); fields.next(); ) {
    if (fields.number !== COUNTS_FIELD || fields.wireType !== DELIMITED) continue;
    counts = JSON.parse(fields.text() || "{}");
  }
  return counts;
}
