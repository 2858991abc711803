import { PbfWriter } from "pbf";
import { Fault } from "../model/fault.ts";
import { isJsonText, UPLOAD_MARKS } from "../translate/fidelity.ts";
import { MLFLOW_KEYS } from "../translate/schemas/mlflow.ts";
import { CHILDREN } from "./decode.ts";
import { JsonReader, JsonSyntaxError } from "./json-reader.ts";
import { writeKeyValue, writeToken } from "./json-scalars.ts";
import { type Message, SpanMessage } from "./messages.ts";
import { member, type Value, type ValueMap } from "./value.ts";
import { parseJson, readValue, valueAsText } from "./value-json.ts";
import { asBuffer } from "./wire.ts";

const SCHEMA_URL = 3;

function invalid(problem: string): Fault {
  return new Fault("invalid", `The body is not a valid traces.json: ${problem}.`);
}

/** Turns the `traces.json` that MLflow's SDKs upload for one trace into an OTLP `TracesData`. */
export function protobufFromTracesJson(text: string, traceId: string): Buffer {
  const reader = new JsonReader(text);
  const writer = new PbfWriter();
  let hasSpans = false;
  const readSpans = (): void => {
    hasSpans = true;
    reader.array((index) => writeScoped(writer, readValue(reader, 0), traceId, `spans.${index}`));
  };
  const readAll = (): void =>
    reader.object((key) => (key === "spans" ? readSpans() : readValue(reader, 0)));
  try {
    writer.writeMessage(1, readAll, null);
    if (!reader.atEnd()) throw reader.expected("nothing more");
  } catch (error) {
    throw error instanceof JsonSyntaxError ? invalid(error.message) : error;
  }
  if (!hasSpans) throw invalid("it has no spans");
  return asBuffer(writer.finish());
}

function writeScoped(writer: PbfWriter, span: Value, traceId: string, place: string): void {
  if (!(span instanceof Map)) throw invalid(`${place} is not an object`);
  const attributes = span.get("attributes");
  const idAttribute = member(attributes, MLFLOW_KEYS.traceId);
  // Python writes each value as a JSON text, and TypeScript as itself.
  const isPython = isJsonText(idAttribute);
  if (isPython) {
    for (const [key, value] of attributes as ValueMap) {
      if (typeof value === "string") (attributes as ValueMap).set(key, parseJson(value));
    }
  }
  // The attribute comes first, since TypeScript encodes `trace_id` with its `tr-` and garbles it.
  const named = member(attributes, MLFLOW_KEYS.traceId) ?? span.get("trace_id") ?? traceId;
  const spellings: Value[] = [
    `tr-${traceId}`,
    traceId,
    Buffer.from(traceId, "hex").toString("base64"),
  ];
  if (!spellings.includes(named)) throw invalid(`${place} is not a span of tr-${traceId}`);
  span.set("trace_id", traceId);

  const write = (): void => {
    writer.writeMessage(CHILDREN, () => writeFields(writer, SpanMessage, span, place), null);
    writer.writeStringField(SCHEMA_URL, isPython ? UPLOAD_MARKS.bare : UPLOAD_MARKS.typed);
  };
  writer.writeMessage(CHILDREN, write, null);
}

/** The file has OTLP's field names, but its attributes are plain objects. */
function writeFields(writer: PbfWriter, message: Message, fields: Value, place: string): void {
  if (!(fields instanceof Map)) throw invalid(`${place} is not an object`);
  for (const [name, value] of fields) {
    const field = message.byName.get(name);
    if (field === undefined || value === null) continue;
    const { number, type } = field;
    const inner = `${place}.${name}`;
    if (typeof type === "string") {
      const text = valueAsText(value, Number.POSITIVE_INFINITY);
      if (!writeToken(writer, field, type === "id" ? text.replace(/^tr-/, "") : text)) {
        throw invalid(`${inner} is not a valid ${type}`);
      }
    } else if (name === "attributes") {
      if (!(value instanceof Map)) throw invalid(`${inner} is not an object`);
      for (const [key, item] of value) writeKeyValue(writer, number, key, item);
    } else {
      for (const item of field.repeated && Array.isArray(value) ? value : [value]) {
        writer.writeMessage(number, () => writeFields(writer, type, item, inner), null);
      }
    }
  }
}
