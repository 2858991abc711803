import { Fault } from "../model/fault.ts";

export const VARINT = 0;
export const FIXED64 = 1;
export const DELIMITED = 2;
export const FIXED32 = 5;

export function malformed(reason: string): Fault {
  return new Fault("invalid", `The body is not valid OTLP protobuf: ${reason}.`);
}

/**
 * A cursor over the fields of one protobuf message. It checks every length, copies nothing and
 * keeps 64-bit integers exact, none of which pbf's reader does all at once.
 */
export class Fields {
  number = 0;
  wireType = 0;
  /** Where the current field starts, tag included. */
  fieldStart = 0;
  /** The current field's value lies in `start..end`. */
  start = 0;
  end: number;

  constructor(
    readonly buffer: Buffer,
    from = 0,
    private readonly limit = buffer.length,
  ) {
    this.end = from;
  }

  next(): boolean {
    if (this.end >= this.limit) return false;
    this.fieldStart = this.end;
    const tag = this.readVarint();
    this.number = Math.floor(tag / 8);
    this.wireType = tag & 7;
    if (this.number === 0) throw malformed(`field number 0 at byte ${this.fieldStart}`);

    const length = this.wireType === DELIMITED ? this.readVarint() : 0;
    this.start = this.end;
    if (this.wireType === DELIMITED) this.end += length;
    else if (this.wireType === VARINT) this.readVarint();
    else if (this.wireType === FIXED64) this.end += 8;
    else if (this.wireType === FIXED32) this.end += 4;
    else throw malformed(`unknown wire type ${this.wireType} at byte ${this.fieldStart}`);
    if (this.end > this.limit) throw this.cutShort();
    return true;
  }

  message(): Fields {
    return new Fields(this.buffer, this.start, this.end);
  }

  bytes(): Buffer {
    return this.buffer.subarray(this.start, this.end);
  }

  /** The field with its tag, ready to be copied into another message. */
  whole(): Buffer {
    return this.buffer.subarray(this.fieldStart, this.end);
  }

  text(maxBytes = Number.POSITIVE_INFINITY): string {
    return this.buffer.toString("utf8", this.start, Math.min(this.end, this.start + maxBytes));
  }

  hex(): string {
    return this.buffer.toString("hex", this.start, this.end);
  }

  int64(): bigint {
    let value = 0n;
    for (let at = this.end - 1; at >= this.start; at--) {
      value = (value << 7n) | BigInt((this.buffer[at] as number) & 0x7f);
    }
    return BigInt.asIntN(64, value);
  }

  int32(): number {
    const isOneByte = this.end - this.start === 1;
    return isOneByte
      ? (this.buffer[this.start] as number)
      : Number(BigInt.asIntN(32, this.int64()));
  }

  fixed64(): bigint {
    return this.buffer.readBigUInt64LE(this.start);
  }

  fixed32(): number {
    return this.buffer.readUInt32LE(this.start);
  }

  double(): number {
    return this.buffer.readDoubleLE(this.start);
  }

  private readVarint(): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 63; scale *= 128) {
      if (this.end >= this.limit) throw this.cutShort();
      const byte = this.buffer[this.end++] as number;
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    throw malformed(`an integer longer than 10 bytes at byte ${this.fieldStart}`);
  }

  private cutShort(): Fault {
    return malformed(`the field at byte ${this.fieldStart} is cut short`);
  }
}

/** Views the same memory as a Buffer. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** The tag and length that go before a delimited field's bytes. */
export function delimitedHeader(fieldNumber: number, length: number): Uint8Array {
  const bytes = [(fieldNumber << 3) | DELIMITED];
  let rest = length;
  for (; rest >= 0x80; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
  bytes.push(rest);
  return new Uint8Array(bytes);
}

export function asField(fieldNumber: number, body: Buffer): Buffer {
  return Buffer.concat([delimitedHeader(fieldNumber, body.length), body]);
}
