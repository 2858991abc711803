import { ScopeSpans } from "../otlp/messages.ts";
import { scalarsAsText } from "../otlp/scalars.ts";
import type { Span } from "../otlp/span.ts";
import { hasCase, isAscii, type Phrase } from "./phrases.ts";

// A sketch is a Bloom filter of every four bytes in a row of some spans and of their numbers as text,
// in any ASCII case. It lets SQL pass over most content that cannot hold a text, without inflating it.

const GRAM_BYTES = 4;
export const PLACE_BITS = 16;
/** SQL can read a byte only as a character, so the top bit of each stays clear. */
const BITS_PER_BYTE = 7;
const MAX_LENGTH = 9360;
/** Larger content has so many different grams that its sketch would rule nothing out. */
const MAX_COMPRESSED_BYTES = 128 * 1024;
const MAX_MARKS = 10;
const ESCAPE = Buffer.from("\\u");

/** A bit that a sketch has if its content holds some gram. `place` is a share of its length. */
export interface Mark {
  place: number;
  bit: number;
}

export interface Sketch {
  sketch: Buffer;
  /** Whether letters beyond ASCII may be written as escapes, which hides them from the sketch. */
  hasEscapes: boolean;
}

export function sketchOf(spans: Span[], compressedBytes: number): Sketch {
  if (compressedBytes > MAX_COMPRESSED_BYTES) {
    return { sketch: Buffer.of(2 ** BITS_PER_BYTE - 1), hasEscapes: true };
  }
  const pieces = spans.map(({ bytes }) => bytes);
  const scalars = scalarsAsText(pieces, ScopeSpans);
  return {
    sketch: filterOf([...pieces, Buffer.from(scalars)], compressedBytes),
    hasEscapes: pieces.some((bytes) => bytes.includes(ESCAPE)),
  };
}

/** Compressed size measures how many different grams there are. A fifth leaves half the bits clear. */
function filterOf(pieces: Buffer[], compressedBytes: number): Buffer {
  const words = Math.ceil(Math.min(compressedBytes / 5, MAX_LENGTH) / 4);
  // A byte for each bit at first: all the lowest bits, then all the next, and so on.
  const planes = new Uint32Array(words * BITS_PER_BYTE);
  const flags = new Uint8Array(planes.buffer);
  for (const piece of pieces) flagGrams(flags, piece);
  const sketch = planes.subarray(0, words);
  for (let bit = 1, from = words; bit < BITS_PER_BYTE; bit++) {
    for (let at = 0; at < words; at++) {
      sketch[at] = (sketch[at] as number) | ((planes[from++] as number) << bit);
    }
  }
  return Buffer.from(flags.subarray(0, sketch.byteLength));
}

// This sees every byte that is ingested, so it loads a word at a time and shifts the grams out.
function flagGrams(flags: Uint8Array, bytes: Uint8Array): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const last = bytes.length - GRAM_BYTES;
  const size = flags.length;
  let before = 0;
  for (let at = 0; at <= last; at += GRAM_BYTES) {
    const word = view.getInt32(at, true);
    flags[flagOf((before >>> 8) | (word << 24), size)] = 1;
    flags[flagOf((before >>> 16) | (word << 16), size)] = 1;
    flags[flagOf((before >>> 24) | (word << 8), size)] = 1;
    flags[flagOf(word, size)] = 1;
    before = word;
  }
  for (let at = Math.max(last - 2, 0); at <= last; at++)
    flags[flagOf(view.getInt32(at, true), size)] = 1;
}

/**
 * Lowers a gram's case, hashes it to `PLACE_BITS` and scales that to `size`. The numbers have no
 * names because a bundler turns constants into variables, which here doubles the time.
 */
function flagOf(gram: number, size: number): number {
  return Math.imul(Math.imul(gram | 0x20202020, 0x9e3779b1) >>> 16, size) >>> 16;
}

/** Marks that content with these phrases has: always, and unless it has escapes. */
export function marksOf(phrases: Phrase[]): { always: Mark[]; unescaped: Mark[] } {
  const others = phrases.filter(
    (phrase) => !isAscii(phrase) && !(phrase.ignoresCase && hasCase(phrase.text)),
  );
  const unescaped = someMarks(others, MAX_MARKS);
  const ascii = phrases.filter(isAscii);
  return { always: someMarks(ascii, MAX_MARKS - (unescaped.length >> 1)), unescaped };
}

/** Taken evenly from all. */
function someMarks(phrases: Phrase[], most: number): Mark[] {
  const hashes = phrases.flatMap(({ text }) => {
    const bytes = Buffer.from(text);
    const length = bytes.length - GRAM_BYTES + 1;
    return Array.from({ length }, (_, at) => flagOf(bytes.readInt32LE(at), 2 ** PLACE_BITS));
  });
  const count = Math.min(hashes.length, most);
  return Array.from({ length: count }, (_, index) => {
    const scaled = (hashes[Math.floor((index * hashes.length) / count)] as number) * BITS_PER_BYTE;
    return { place: scaled % 2 ** PLACE_BITS, bit: 1 << (scaled >> PLACE_BITS) };
  });
}
