import type { Attributes } from "./attributes.ts";

export const STATUS_ERROR = 2;

export interface Resource {
  /** Every field of the `ResourceSpans` except its scopes, as sent. */
  head: Buffer;
  attributes: Attributes;
}

/** The resource and instrumentation scope that a span was sent under. */
export interface InstrumentationScope {
  resource: Resource;
  name: string;
  version: string;
  schemaUrl: string;
  /** Every field of the `ScopeSpans` except its spans, as sent. */
  head: Buffer;
}

export interface SpanEvent {
  name: string;
  timeNs: bigint;
  attributes: Attributes;
}

export interface SpanLink {
  traceId: string;
  spanId: string;
  attributes: Attributes;
}

/** A decoded view of one OTLP span. IDs are lower-case hex; an invalid one is empty. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId: string;
  name: string;
  kind: number;
  startNs: bigint;
  endNs: bigint;
  status: number;
  statusMessage: string;
  attributes: Attributes;
  /** The name of the first event, if there is one. */
  firstEvent: string | undefined;
  events(): SpanEvent[];
  links(): SpanLink[];
  scope: InstrumentationScope;
  /** The span as it was sent, as a field of `ScopeSpans`. This is what gets stored. */
  bytes: Buffer;
}

/** The bytes that a span's resource and scope add when it is stored apart from its request. */
export function scopeSize(scope: InstrumentationScope): number {
  return scope.resource.head.length + scope.head.length;
}
