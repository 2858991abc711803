import type { Cost } from "./cost.ts";
import type { Usage } from "./usage.ts";

export type Codec = "gzip" | "br";

/** What the index keeps of a span that can be read from the span alone. */
export interface SpanSummary extends Usage {
  spanId: string;
  parentId: string | null;
  name: string;
  type: string | null;
  status: number;
  /** Zero when the span has no times. */
  startNs: bigint;
  /** Never before the start. */
  endNs: bigint;
  model: string | null;
  provider: string | null;
  responseHash: number | null;
}

/** Where the winning copy of a span is, and what it was priced at. */
export interface SpanRef extends Cost {
  traceKey: number;
  spanId: string;
  revision: number;
  size: number;
}

/** The spans that one write brought for one trace, as compressed OTLP in D1. */
export interface ContentRef {
  traceKey: number;
  revision: number;
  codec: Codec;
  spanCount: number;
  rawSize: number;
  storedSize: number;
  /** Set if the data is too large for one row, and is kept in parts under this ID. */
  partsId: string | null;
  /** The data, if the query that listed the content brought it along. */
  hex: string | null;
}
