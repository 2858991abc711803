import { PbfWriter } from "pbf";
import { Fault } from "../model/fault.ts";
import { MLFLOW_KEYS } from "../model/span-keys.ts";
import { CHILDREN } from "./decode.ts";
import { JsonReader, JsonSyntaxError } from "./json-reader.ts";
import { writeKeyValue, writeToken } from "./json-scalars.ts";
import { type Message, SpanMessage } from "./proto.ts";
import { member, type Value, type ValueMap } from "./value.ts";
import { parseJson, readValue, valueAsText } from "./value-json.ts";
import { asBuffer } from "./wire.ts";

const SCHEMA_URL = 3;

/**
 * A span that came in a `traces.json` gets one of these as its scope's `schema_url`. That field is
 * stored with the span, so even an archived copy says which SDK wrote it and how it should rank.
 */
export const TRACES_JSON_URLS = {
  python: "urn:spanloft:traces.json:python",
  typescript: "urn:spanloft:traces.json:typescript",
} as const;

/**
 * Tells whether an MLflow SDK wrote each of a span's attributes as JSON text. Every such span has
 * its trace's ID as an attribute, and in that case the ID is in quotes.
 */
export function isJsonText(traceIdAttribute: unknown): boolean {
  return typeof traceIdAttribute === "string" && traceIdAttribute.startsWith('"');
}

function invalid(problem: string): Fault {
  return new Fault("invalid", `The body is not a valid traces.json: ${problem}.`);
}

/** Turns the `traces.json` that MLflow's SDKs send for one trace into an OTLP `TracesData`. */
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
  // Python's SDK writes each attribute's value as JSON text. TypeScript's writes the value itself.
  const isPython = isJsonText(idAttribute);
  if (isPython) {
    for (const [key, value] of attributes as ValueMap) {
      if (typeof value === "string") (attributes as ValueMap).set(key, parseJson(value));
    }
  }
  // The attribute is trusted before `trace_id`, because TypeScript's SDK garbles that field by
  // encoding the ID together with its `tr-` prefix.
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
    writer.writeStringField(
      SCHEMA_URL,
      isPython ? TRACES_JSON_URLS.python : TRACES_JSON_URLS.typescript,
    );
  };
  writer.writeMessage(CHILDREN, write, null);
}

/** Writes one message. `traces.json` uses OTLP's field names, but attributes are plain objects. */
function writeFields(writer: PbfWriter, message: Message, fields: Value, place: string): void {
  if (!(fields instanceof Map)) throw invalid(`${place} is not an object`);
  for (const [name, value] of fields) {
    const field = message.byName.get(name);
    if (field === undefined || value === null) continue;
    const { number, type } = field;
    const inner = `${place}.${name}`;
    if (typeof type === "string") {
      const text = valueAsText(value);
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
