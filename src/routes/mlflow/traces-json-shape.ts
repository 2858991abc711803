import type { Attributes } from "../../otlp/attributes.ts";
import { JsonWriter } from "../../otlp/json-writer.ts";
import { printValue } from "../../otlp/value-json.ts";
import type { StoredSpan } from "../../read/spans.ts";
import type { OpenTrace } from "../../read/traces.ts";
import { mlflowAttributes } from "../../translate/mlflow-attributes.ts";
import { base64, printHead, printSpans, printStatus } from "./trace-shape.ts";

/**
 * Prints the artifact `traces.json`. MLflow's TypeScript SDK reads the spans of every trace from
 * that file, and Python's search reads those of an archived trace.
 */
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
      .raw(`,"time_unix_nano":${timeNs}${attributesMember(attributes)}}`);
  });
  out.raw(',"links":').list(span.links(), ({ traceId, spanId, attributes }) => {
    out.raw(`{"trace_id":"tr-${traceId}","span_id":"${spanId}"${attributesMember(attributes)}}`);
  });
  printStatus(out, span).raw("}");
}

function attributesMember(attributes: Attributes): string {
  return `,"attributes":${printValue(new Map(attributes.rawEntries()))}`;
}
