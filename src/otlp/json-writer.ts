import { KiB } from "../model/limits.ts";

/** A multiple of 3, so that slices of bytes encode to base64 independently. */
const SLICE = 192 * KiB;

/**
 * Collects JSON text. Long values are escaped a slice at a time as the text is drained, so a
 * 30 MB attribute is never held a second time.
 */
export class JsonWriter {
  private parts: Iterable<string>[] = [];
  private tail = "";

  /** Whether enough text has been collected for a call to `drain` to be worth its cost. */
  get isFull(): boolean {
    return this.parts.length > 0 || this.tail.length >= SLICE;
  }

  raw(json: string): this {
    this.tail += json;
    return this;
  }

  text(value: string): this {
    return value.length <= SLICE ? this.raw(JSON.stringify(value)) : this.long(escapeSlices(value));
  }

  base64(bytes: Buffer): this {
    if (bytes.length <= SLICE) return this.raw(`"${bytes.toString("base64")}"`);
    return this.long(base64Slices(bytes));
  }

  /** Writes a double as protobuf JSON requires, with NaN and the infinities as strings. */
  double(value: number): this {
    if (Object.is(value, -0)) return this.raw("-0.0");
    return this.raw(Number.isFinite(value) ? String(value) : `"${value}"`);
  }

  list<T>(items: Iterable<T>, write: (item: T) => void): this {
    let separator = "";
    this.raw("[");
    for (const item of items) {
      this.raw(separator);
      write(item);
      separator = ",";
    }
    return this.raw("]");
  }

  *drain(): Generator<Uint8Array> {
    const parts = [...this.parts, [this.tail]];
    this.parts = [];
    this.tail = "";
    for (const part of parts) {
      for (const text of part) yield Buffer.from(text);
    }
  }

  private long(slices: Iterable<string>): this {
    this.parts.push([`${this.tail}"`], slices);
    this.tail = '"';
    return this;
  }
}

function* escapeSlices(text: string): Generator<string> {
  // A surrogate pair cut in two becomes two \u escapes, which a parser joins again.
  for (let at = 0; at < text.length; at += SLICE) {
    yield JSON.stringify(text.slice(at, at + SLICE)).slice(1, -1);
  }
}

function* base64Slices(bytes: Buffer): Generator<string> {
  for (let at = 0; at < bytes.length; at += SLICE) yield bytes.toString("base64", at, at + SLICE);
}
