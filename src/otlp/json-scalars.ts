import type { PbfWriter } from "pbf";
import type { JsonReader } from "./json-reader.ts";
import type { Field, Scalar } from "./proto.ts";
import { fitsInt64, type Value } from "./value.ts";
import { literalValue, readValue } from "./value-json.ts";
import { FIXED64, VARINT } from "./wire.ts";

// This file writes JSON scalars as protobuf. It accepts the spellings of
// https://protobuf.dev/programming-guides/json/, OTLP's exceptions to them, and what real senders
// write.

interface Token {
  text: string;
  quoted: boolean;
}

/** Writes the field and returns true, or writes nothing and returns false. */
type ScalarWriter = (writer: PbfWriter, field: Field, token: Token) => boolean;

const HEX = /^[0-9a-f]*$/i;
const BASE64 = /^[\w+/-]*={0,2}$/;
const NUMBER = /^(-?)(\d{1,30})(?:\.(\d{1,30}))?(?:e([+-]?\d{1,2}))?$/i;
const DOUBLE = /^(?:-?(?:\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|Infinity)|NaN)$/;
/** pbf encodes text in JavaScript, which beats a native call only on short strings. */
const SHORT_TEXT = 64;

const WRITERS: Record<Scalar, ScalarWriter> = {
  string(writer, { number }, { text, quoted }) {
    if (quoted) writeText(writer, number, text);
    return quoted;
  },
  bytes(writer, { number }, { text, quoted }) {
    const fits = quoted && BASE64.test(text);
    if (fits) writer.writeBytesField(number, Buffer.from(text, "base64"));
    return fits;
  },
  // An unreadable ID is left out, so that only its span is rejected and not the whole request.
  id(writer, { number }, { text, quoted }) {
    if (!quoted || text === "") return true;
    if (!HEX.test(text)) {
      if (BASE64.test(text)) writer.writeBytesField(number, Buffer.from(text, "base64"));
    } else if (text.length % 2 === 0) writer.writeBytesField(number, Buffer.from(text, "hex"));
    return true;
  },
  bool(writer, { number }, { text }) {
    const fits = text === "true" || text === "false";
    if (fits) writer.writeBooleanField(number, text === "true");
    return fits;
  },
  // An unknown name is ignored, like an unknown field.
  enum(writer, { number, names }, { text, quoted }) {
    const upper = text.toUpperCase();
    const named = names.findIndex((name) => name === upper || name.endsWith(`_${upper}`));
    const value = named >= 0 ? BigInt(named) : exactInteger(text);
    if (value === undefined) return quoted;
    writeInt64(writer, number, BigInt.asIntN(32, value));
    return true;
  },
  uint32: unsigned(32, (writer, number, value) => writer.writeVarintField(number, Number(value))),
  fixed32: unsigned(32, (writer, number, value) => writer.writeFixed32Field(number, Number(value))),
  fixed64: unsigned(64, (writer, number, value) => {
    writer.writeTag(number, FIXED64);
    writer.writeFixed32(Number(value & 0xffff_ffffn));
    writer.writeFixed32(Number(value >> 32n));
  }),
  int64(writer, { number }, { text }) {
    const value = exactInteger(text);
    const fits = value !== undefined && fitsInt64(value);
    if (fits) writeInt64(writer, number, value);
    return fits;
  },
  double(writer, { number }, { text }) {
    const fits = DOUBLE.test(text);
    if (fits) writer.writeDoubleField(number, Number(text));
    return fits;
  },
};

/**
 * Copies the reader's next value into a scalar field, and returns false if it does not fit the
 * field's type. In an attribute (`isAnyValue`), a value such as `{"intValue": 1.5}` is kept under
 * the type that it really has.
 */
export function writeScalar(
  reader: JsonReader,
  writer: PbfWriter,
  field: Field,
  isAnyValue: boolean,
): boolean {
  const kind = reader.peek();
  let misfit: Value;
  if (kind === "string" || kind === "literal") {
    const quoted = kind === "string";
    const text = quoted ? reader.string() : reader.literal();
    if (WRITERS[field.type as Scalar](writer, field, { text, quoted })) return true;
    misfit = quoted ? text : literalValue(text);
  } else {
    misfit = readValue(reader, 0);
  }
  if (isAnyValue) writeOwnType(writer, misfit);
  return isAnyValue || field.type === "id";
}

/** Writes a scalar field from its text. Returns false if the text does not fit the field's type. */
export function writeToken(writer: PbfWriter, field: Field, text: string): boolean {
  return WRITERS[field.type as Scalar](writer, field, { text, quoted: true });
}

export function writeKeyValue(writer: PbfWriter, number: number, key: string, value: Value): void {
  const write = (): void => {
    writeText(writer, 1, key);
    writer.writeMessage(2, () => writeOwnType(writer, value), null);
  };
  writer.writeMessage(number, write, null);
}

/** Writes the body of an `AnyValue`, in the field that matches the value's own type. */
export function writeOwnType(writer: PbfWriter, value: Value): void {
  const nested = (number: number, write: () => void): void =>
    writer.writeMessage(number, write, null);

  if (typeof value === "string") writeText(writer, 1, value);
  else if (typeof value === "boolean") writer.writeBooleanField(2, value);
  else if (typeof value === "bigint") writeInt64(writer, 3, value);
  else if (typeof value === "number") writer.writeDoubleField(4, value);
  else if (Array.isArray(value)) {
    nested(5, () => {
      for (const item of value) nested(1, () => writeOwnType(writer, item));
    });
  } else if (value instanceof Map) {
    nested(6, () => {
      for (const [key, item] of value) writeKeyValue(writer, 1, key, item);
    });
  } else if (value !== null) writer.writeBytesField(7, value);
}

function unsigned(
  bits: number,
  write: (writer: PbfWriter, number: number, value: bigint) => void,
): ScalarWriter {
  return (writer, { number }, { text }) => {
    const value = exactInteger(text);
    const fits = value !== undefined && BigInt.asUintN(bits, value) === value;
    if (fits) write(writer, number, value);
    return fits;
  };
}

/**
 * Reads a number such as `25`, `25.0` or `1.75e18` as an integer. It does not go through a double,
 * which would round a time in nanoseconds.
 */
function exactInteger(text: string): bigint | undefined {
  const match = NUMBER.exec(text);
  if (match === null) return undefined;
  const [, sign, whole, fraction = "", exponent = "0"] = match;
  const digits = BigInt(`${sign}${whole}${fraction}`);
  const shift = Number(exponent) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return digits * scale;
  return digits % scale === 0n ? digits / scale : undefined;
}

function writeText(writer: PbfWriter, number: number, text: string): void {
  if (text.length <= SHORT_TEXT) writer.writeStringField(number, text.toWellFormed());
  else writer.writeBytesField(number, Buffer.from(text));
}

function writeInt64(writer: PbfWriter, number: number, value: bigint): void {
  writer.writeTag(number, VARINT);
  writer.realloc(10);
  let rest = BigInt.asUintN(64, value);
  for (; rest >= 0x80n; rest >>= 7n) writer.buf[writer.pos++] = Number(rest & 0x7fn) | 0x80;
  writer.buf[writer.pos++] = Number(rest);
}
