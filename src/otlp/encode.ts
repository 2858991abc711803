import { sumOf } from "../model/lists.ts";
import { CHILDREN } from "./decode.ts";
import type { Span } from "./span.ts";
import { delimitedHeader } from "./wire.ts";

/**
 * Encodes spans as a `TracesData`, in pieces for the caller to join. The pieces are views of the
 * bytes that were sent, so a large span is not copied. Equal resources and scopes are written once.
 */
export function encodeSpans(spans: Span[]): Uint8Array[] {
  return groupByBytes(spans, (span) => span.scope.resource.head).flatMap(([head, members]) => {
    const scopes = groupByBytes(members, (span) => span.scope.head).flatMap(([scopeHead, own]) =>
      delimited(CHILDREN, [scopeHead, ...own.map((span) => span.bytes)]),
    );
    return delimited(1, [head, ...scopes]);
  });
}

export function totalLength(pieces: Uint8Array[]): number {
  return sumOf(pieces, (piece) => piece.length);
}

function delimited(fieldNumber: number, pieces: Uint8Array[]): Uint8Array[] {
  return [delimitedHeader(fieldNumber, totalLength(pieces)), ...pieces];
}

function groupByBytes(spans: Span[], bytesOf: (span: Span) => Buffer): [Buffer, Span[]][] {
  const byIdentity = groupBy(spans, bytesOf);
  if (byIdentity.size === 1) return [...byIdentity];
  const byContent = groupBy(byIdentity, ([bytes]) => bytes.toString("latin1"));
  return [...byContent].map(([content, groups]) => [
    Buffer.from(content, "latin1"),
    groups.flatMap(([, members]) => members),
  ]);
}

/** Stands in for `Map.groupBy`, because the command also runs on Node.js 20, which lacks it. */
function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
