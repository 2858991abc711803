import { PbfWriter } from "pbf";
import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { JsonReader, JsonSyntaxError } from "./json-reader.ts";
import { writeOwnType, writeScalar } from "./json-scalars.ts";
import { AnyValue, type Field, type Message, TracesData } from "./messages.ts";
import { tooDeep } from "./validate.ts";
import { readValue } from "./value-json.ts";
import { asBuffer } from "./wire.ts";

/**
 * Turns OTLP/JSON into the protobuf that says the same, so that one path serves both encodings.
 * Protobuf messages merge when joined, so an array of requests, or one request a line as the
 * Collector's file exporter writes them, becomes one request.
 */
export function protobufFromJson(text: string, request: Message = TracesData): Buffer {
  const transcoder = new Transcoder(text);
  try {
    return transcoder.run(request);
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    const place = transcoder.path.length > 0 ? `, in ${transcoder.path.join(".")}` : "";
    throw new Fault("invalid", `The body is not valid OTLP JSON: ${error.message}${place}.`);
  }
}

class Transcoder {
  /** The fields being read. A failure leaves it pointing at the culprit. */
  readonly path: string[] = [];
  private readonly reader: JsonReader;
  private readonly writer: PbfWriter;
  private skippedAny = false;
  private knewAny = false;

  constructor(text: string) {
    this.reader = new JsonReader(text);
    this.writer = new PbfWriter(new Uint8Array(text.length));
  }

  run(request: Message): Buffer {
    const { reader } = this;
    if (reader.peek() === "array") reader.array(() => this.message(request, 0));
    while (!reader.atEnd()) this.message(request, 0);
    // Unknown fields are ignored, but a 200 for a body of nothing else would hide a loss.
    if (this.skippedAny && !this.knewAny) {
      throw new Fault(
        "invalid",
        `The body is JSON but not OTLP: it has no ${request.byNumber[1]?.name}.`,
      );
    }
    return asBuffer(this.writer.finish());
  }

  private message(message: Message, depth: number): void {
    if (depth > limits.nesting) throw tooDeep();
    const { reader } = this;
    reader.object((key) => {
      const field = message.byName.get(key);
      if (field === undefined) return this.skip(0);
      this.knewAny = true;
      if (reader.takeNull()) return;
      this.path.push(field.name);
      if (field.repeated) reader.array(() => this.item(message, field, depth));
      else this.item(message, field, depth);
      this.path.pop();
    });
  }

  private item(owner: Message, field: Field, depth: number): void {
    const { reader, writer } = this;
    const { type } = field;
    if (typeof type === "string") {
      if (!writeScalar(reader, writer, field, owner === AnyValue)) {
        throw reader.expected(`a valid ${type} value to end`);
      }
    } else if (reader.takeNull()) {
      // Only a list of values can hold a null: elsewhere it stands for nothing.
      if (type === AnyValue) writer.writeBytesField(field.number, new Uint8Array());
    } else if (reader.peek() !== "object" && (type === AnyValue || owner === AnyValue)) {
      // A hand-written `"value": 5` is one odd attribute, no reason to refuse its batch.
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
    this.skippedAny = true;
    if (kind === "object") reader.object(() => this.skip(depth + 1));
    else if (kind === "array") reader.array(() => this.skip(depth + 1));
    else if (kind === "string") reader.string();
    else reader.literal();
  }
}
