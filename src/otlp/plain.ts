import { PbfWriter } from "pbf";
import { writeKeyValue, writeToken } from "./json-scalars.ts";
import { type Field, type Message, TracesData } from "./proto.ts";
import type { Span } from "./span.ts";
import type { ValueMap } from "./value.ts";
import { asBuffer } from "./wire.ts";

/**
 * A span made of plain values, for code that builds a new span. A `Span` is a view of the bytes
 * that were sent, and cannot be changed.
 */
export interface PlainSpan
  extends Omit<Span, "attributes" | "firstEvent" | "events" | "links" | "bytes"> {
  resource: ValueMap;
  attributes: ValueMap;
  events: { name: string; timeNs: bigint; attributes: ValueMap }[];
  links: { traceId: string; spanId: string; attributes: ValueMap }[];
}

/** A protobuf message as an object, keyed by field name. A Map in it is a list of attributes. */
type Tree = { [name: string]: string | number | bigint | ValueMap | Tree | Tree[] };

/** Encodes these spans as a `TracesData`. */
export function encodePlainSpans(spans: PlainSpan[]): Buffer {
  const writer = new PbfWriter();
  const write = (message: Message, tree: Tree): void => {
    for (const [name, value] of Object.entries(tree)) {
      const field = message.byName.get(name) as Field;
      if (value instanceof Map)
        for (const [key, item] of value) writeKeyValue(writer, field.number, key, item);
      else if (typeof value === "object") {
        for (const each of [value].flat()) {
          writer.writeMessage(field.number, () => write(field.type as Message, each), null);
        }
      } else if (value) writeToken(writer, field, String(value));
    }
  };
  write(TracesData, { resourceSpans: spans.map(asTree) });
  return asBuffer(writer.finish());
}

function asTree(span: PlainSpan): Tree {
  const { traceId, spanId, name, kind, attributes, links, scope } = span;
  const own: Tree = {
    traceId,
    spanId,
    parentSpanId: span.parentId,
    name,
    kind,
    startTimeUnixNano: span.startNs,
    endTimeUnixNano: span.endNs,
    attributes,
    events: span.events.map(({ timeNs, ...rest }) => ({ timeUnixNano: timeNs, ...rest })),
    links,
    status: { code: span.status, message: span.statusMessage },
  };
  return {
    resource: { attributes: span.resource },
    scopeSpans: {
      scope: { name: scope.name, version: scope.version },
      spans: own,
      schemaUrl: scope.schemaUrl,
    },
  };
}
