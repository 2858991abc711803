import { Attributes } from "./attributes.ts";
import type { Resource, Scope, Span, SpanEvent, SpanLink } from "./span.ts";
import { Fields } from "./wire.ts";

const TRACE_ID_BYTES = 16;
const SPAN_ID_BYTES = 8;
/** Both `ResourceSpans` and `ScopeSpans` hold their children in this field. */
export const CHILDREN = 2;

export interface ScopeSpans {
  scope: Scope;
  spanCount: number;
  spans: Iterable<Span>;
}

/**
 * Walks a validated `TracesData`, decoding each span when it is reached. Attribute text is cut at
 * `maxTextBytes`, for callers that need only its start; a span's `bytes` are always whole.
 */
export function* decodeScopes(
  data: Buffer,
  maxTextBytes = Number.POSITIVE_INFINITY,
): Generator<ScopeSpans> {
  for (const request = new Fields(data); request.next(); ) {
    if (request.number !== 1) continue;
    const resource = decodeResource(splitHead(request.message()).head, maxTextBytes);
    for (const resourceSpans = request.message(); resourceSpans.next(); ) {
      if (resourceSpans.number !== CHILDREN) continue;
      const { head, childCount } = splitHead(resourceSpans.message());
      const scope = { resource, head };
      const spans = decodeChildren(resourceSpans.message(), scope, maxTextBytes);
      yield { scope, spanCount: childCount, spans };
    }
  }
}

export function* decodeSpans(data: Buffer, maxTextBytes?: number): Generator<Span> {
  for (const { spans } of decodeScopes(data, maxTextBytes)) yield* spans;
}

function splitHead(fields: Fields): { head: Buffer; childCount: number } {
  const runs: [number, number][] = [];
  let childCount = 0;
  while (fields.next()) {
    const last = runs.at(-1);
    if (fields.number === CHILDREN) childCount++;
    else if (last?.[1] === fields.fieldStart) last[1] = fields.end;
    else runs.push([fields.fieldStart, fields.end]);
  }
  const head = Buffer.concat(runs.map(([start, end]) => fields.buffer.subarray(start, end)));
  return { head, childCount };
}

function decodeResource(head: Buffer, maxTextBytes: number): Resource {
  const attributes = new Attributes(maxTextBytes);
  for (const fields = new Fields(head); fields.next(); ) {
    if (fields.number !== 1) continue;
    for (const resource = fields.message(); resource.next(); ) {
      if (resource.number === 1) attributes.add(resource.message());
    }
  }
  return { head, attributes };
}

function* decodeChildren(fields: Fields, scope: Scope, maxTextBytes: number): Generator<Span> {
  while (fields.next()) {
    if (fields.number === CHILDREN) yield decodeSpan(fields, scope, maxTextBytes);
  }
}

function decodeSpan(field: Fields, scope: Scope, maxTextBytes: number): Span {
  const { buffer, start, end } = field;
  const repeated = <T>(number: number, decode: (fields: Fields, max: number) => T): T[] => {
    const items: T[] = [];
    for (const fields = new Fields(buffer, start, end); fields.next(); ) {
      if (fields.number === number) items.push(decode(fields.message(), maxTextBytes));
    }
    return items;
  };
  const span: Span = {
    traceId: "",
    spanId: "",
    parentId: "",
    name: "",
    kind: 0,
    startNs: 0n,
    endNs: 0n,
    status: 0,
    statusMessage: "",
    attributes: new Attributes(maxTextBytes),
    events: () => repeated(11, decodeEvent),
    links: () => repeated(13, decodeLink),
    scope,
    bytes: field.whole(),
  };
  for (const fields = field.message(); fields.next(); ) {
    if (fields.number === 9) span.attributes.add(fields.message());
    else if (fields.number === 1) span.traceId = decodeId(fields, TRACE_ID_BYTES);
    else if (fields.number === 2) span.spanId = decodeId(fields, SPAN_ID_BYTES);
    else if (fields.number === 4) span.parentId = decodeId(fields, SPAN_ID_BYTES);
    else if (fields.number === 5) span.name = fields.text(maxTextBytes);
    else if (fields.number === 6) span.kind = fields.int32();
    else if (fields.number === 7) span.startNs = fields.fixed64();
    else if (fields.number === 8) span.endNs = fields.fixed64();
    else if (fields.number === 15) decodeStatus(fields.message(), span, maxTextBytes);
  }
  return span;
}

function decodeId(fields: Fields, length: number): string {
  if (fields.end - fields.start !== length) return "";
  for (let at = fields.start; at < fields.end; at++) {
    if (fields.buffer[at] !== 0) return fields.hex();
  }
  return "";
}

function decodeStatus(fields: Fields, span: Span, maxTextBytes: number): void {
  while (fields.next()) {
    if (fields.number === 2) span.statusMessage = fields.text(maxTextBytes);
    else if (fields.number === 3) span.status = fields.int32();
  }
}

function decodeEvent(fields: Fields, maxTextBytes: number): SpanEvent {
  const event = { name: "", timeNs: 0n, attributes: new Attributes(maxTextBytes) };
  while (fields.next()) {
    if (fields.number === 1) event.timeNs = fields.fixed64();
    else if (fields.number === 2) event.name = fields.text();
    else if (fields.number === 3) event.attributes.add(fields.message());
  }
  return event;
}

function decodeLink(fields: Fields, maxTextBytes: number): SpanLink {
  const link = { traceId: "", spanId: "", attributes: new Attributes(maxTextBytes) };
  while (fields.next()) {
    if (fields.number === 1) link.traceId = fields.hex();
    else if (fields.number === 2) link.spanId = fields.hex();
    else if (fields.number === 4) link.attributes.add(fields.message());
  }
  return link;
}
