import { asField, DELIMITED, delimitedHeader, Fields } from "./wire.ts";

// Protobuf has no end marker, so a message that is cut between two fields still looks whole. To let
// an export notice that, the server can send a "counted" `TracesData`, which has one extra field
// that OTLP's parsers skip. The field comes twice: first and empty, to announce the counts, and
// last with the number of spans of each trace. The counts come from the same read as the spans, so
// a span that arrives meanwhile cannot upset them. They are in the body because a proxy may drop a
// header.

export const COUNTED_TYPE = "application/vnd.spanloft.counted+protobuf";

/** This is the highest field number whose tag fits in one byte. `TracesData` uses only field 1. */
const COUNTS_FIELD = 15;

/** The number of spans of each trace, by the trace's ID in hex. */
export type SpanCounts = Record<string, number>;

export function countsOpening(): Buffer {
  return Buffer.from(delimitedHeader(COUNTS_FIELD, 0));
}

export function countsClosing(counts: SpanCounts): Buffer {
  const text = Buffer.from(JSON.stringify(counts));
  return asField(COUNTS_FIELD, text);
}

/**
 * Reads the counts of a message. They are empty if the message was cut off before them, and
 * undefined if it is plain OTLP, which has none.
 */
export function countsIn(message: Buffer): SpanCounts | undefined {
  let counts: SpanCounts | undefined = message.length === 0 ? {} : undefined;
  for (const fields = new Fields(message); fields.next(); ) {
    if (fields.number !== COUNTS_FIELD || fields.wireType !== DELIMITED) continue;
    counts = JSON.parse(fields.text() || "{}");
  }
  return counts;
}
