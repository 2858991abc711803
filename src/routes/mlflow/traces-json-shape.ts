import type { Attributes } from "../../otlp/attributes.ts";
import { JsonWriter } from "../../otlp/json-writer.ts";
import { printValue } from "../../otlp/value-json.ts";
import type { StoredSpan } from "../../read/spans.ts";
import type { OpenTrace } from "../../read/traces.ts";
import { mlflowAttributes } from "../../translate/mlflow-attributes.ts";
import { base64, printHead, printSpans, printStatus } from "./trace-shape.ts";

/** The file from which the TypeScript SDK reads every trace, and Python's search an archived one. */
export async function* printTracesJson({ windows }: OpenTrace): AsyncGenerator<Uint8Array> {
  const out = new JsonWriter().raw('{"spans":');
  yield* printSpans(out, windows, printSpan);
  yield* out.raw("}").drain();
}

function printSpan(out: JsonWriter, { span, cost }: StoredSpan): void {
  printHead(out, span);
  out.raw(`,"parent_span_id":${span.parentId === "" ? null : `"${base64(span.parentId)}"`}`);
  out.raw(`,"start_time_unix_nano":${span.startNs},"end_time_unix_nano":${span.endNs || null}`);
  let separator = ',"attributes":{';
  for (const [key, value] of mlflowAttributes(span, cost)) {
    out.raw(separator).text(key).raw(":").text(printValue(value));
    separator = ",";
  }
  out.raw('},"events":').list(span.events(), ({ name, timeNs, attributes }) => {
    out
      .raw('{"name":')
      .text(name)
      .raw(`,"time_unix_nano":${timeNs}${plain(attributes)}}`);
  });
  out.raw(',"links":').list(span.links(), ({ traceId, spanId, attributes }) => {
    out.raw(`{"trace_id":"tr-${traceId}","span_id":"${spanId}"${plain(attributes)}}`);
  });
  printStatus(out, span).raw("}");
}

function plain(attributes: Attributes): string {
  return `,"attributes":${printValue(new Map(attributes.rawEntries()))}`;
}
