import { PbfWriter } from "pbf";
import { Fault } from "../model/fault.ts";
import { limits } from "../model/limits.ts";
import { notOtlp, withRejects } from "./envelopes.ts";
import { JsonReader, JsonSyntaxError } from "./json-reader.ts";
import { writeOwnType, writeScalar } from "./json-scalars.ts";
import { AnyValue, type Field, type Message, TracesData } from "./proto.ts";
import { tooDeep } from "./validate.ts";
import { readValue } from "./value-json.ts";
import { asBuffer } from "./wire.ts";

/**
 * Turns OTLP/JSON into the protobuf that says the same, so that one path serves both encodings.
 * Protobuf messages merge when joined, so an array of requests, or one request a line as the
 * Collector's file exporter writes them, becomes one request.
 */
export function protobufFromJson(text: string, request: Message = TracesData): Buffer {
  const { data, foreignCount } = transcode(text, request);
  return withRejects(data, request, foreignCount);
}

export interface Transcoded {
  data: Buffer;
  /** How many envelopes were left out because they are not OTLP. See envelopes.ts. */
  foreignCount: number;
}

/**
 * Turns the JSON of any OTLP message into protobuf. If the text is a part of a file, `firstLine` is
 * the line at which it starts, so that errors name the right line.
 */
export function transcode(text: string, message: Message, firstLine = 1): Transcoded {
  const transcoder = new Transcoder(text, firstLine);
  try {
    return transcoder.run(message);
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    const place = transcoder.path.length > 0 ? `, in ${transcoder.path.join(".")}` : "";
    throw new Fault("invalid", `The body is not valid OTLP JSON: ${error.message}${place}.`);
  }
}

class Transcoder {
  /** The path to the field that is being read. After a failure, it tells where the error is. */
  readonly path: string[] = [];
  private readonly reader: JsonReader;
  private readonly writer: PbfWriter;
  private foreignCount = 0;
  private knewAny = false;

  constructor(text: string, firstLine: number) {
    this.reader = new JsonReader(text, firstLine);
    this.writer = new PbfWriter(new Uint8Array(text.length));
  }

  run(request: Message): Transcoded {
    const { reader } = this;
    const readElement = (): void => {
      if (reader.peek() === "object") this.message(request, 0);
      else if (!reader.takeNull()) {
        this.skip(0);
        this.foreignCount++;
      }
    };
    while (!reader.atEnd()) {
      if (reader.peek() === "array") reader.array(readElement);
      else this.message(request, 0);
    }
    if (this.foreignCount > 0 && !this.knewAny) throw notOtlp("JSON", request);
    return { data: asBuffer(this.writer.finish()), foreignCount: this.foreignCount };
  }

  private message(message: Message, depth: number): void {
    if (depth > limits.nesting) throw tooDeep();
    const { reader } = this;
    let hasKnown = false;
    let hasContents = false;
    let hasUnknown = false;
    let hasUnknownTree = false;
    reader.object((key) => {
      const field = message.byName.get(key);
      if (field === undefined) {
        hasUnknown = true;
        hasUnknownTree ||= reader.peek() === "object" || reader.peek() === "array";
        return this.skip(0);
      }
      this.knewAny = hasKnown = true;
      if (reader.takeNull()) return;
      this.path.push(field.name);
      if (field.repeated) {
        reader.array(() => {
          hasContents ||= field === message.contents;
          this.item(message, field, depth);
        });
      } else this.item(message, field, depth);
      this.path.pop();
    });
    // An envelope with known fields is foreign only if it has an unknown object or list in place of
    // its own list. An unknown number or string cannot be hiding spans.
    const isForeign = hasKnown ? hasUnknownTree && !hasContents : hasUnknown;
    if (message.contents && isForeign) this.foreignCount++;
  }

  private item(owner: Message, field: Field, depth: number): void {
    const { reader, writer } = this;
    const { type } = field;
    if (typeof type === "string") {
      if (!writeScalar(reader, writer, field, owner === AnyValue)) {
        throw reader.expected(`a valid ${type} value to end`);
      }
    } else if (reader.takeNull()) {
      // A null in a list of values is an empty value. Anywhere else, it means that nothing is
      // there.
      if (type === AnyValue) writer.writeBytesField(field.number, new Uint8Array());
    } else if (reader.peek() !== "object" && (type === AnyValue || owner === AnyValue)) {
      // Hand-written JSON may have `"value": 5` for `"value": {"intValue": 5}`. We keep such an
      // attribute, since it is no reason to refuse the whole request.
      const writeOdd = (): void => writeOwnType(writer, readValue(reader, depth));
      if (owner === AnyValue) writeOdd();
      else writer.writeMessage(field.number, writeOdd, null);
    } else {
      const innerDepth = type.nests ? depth + 1 : depth;
      writer.writeMessage(field.number, () => this.message(type, innerDepth), null);
    }
  }

  private skip(depth: number): void {
    if (depth > limits.nesting) throw tooDeep();
    const { reader } = this;
    const kind = reader.peek();
    if (kind === "object") reader.object(() => this.skip(depth + 1));
    else if (kind === "array") reader.array(() => this.skip(depth + 1));
    else if (kind === "string") reader.string();
    else reader.literal();
  }
}
