// A sketch is a Bloom filter of every four bytes in a row of some content, in any case. It lets SQL
// pass over most content that cannot hold a text, without inflating it.

const GRAM_BYTES = 4;
export const PLACE_BITS = 16;
/** SQL can read a byte only as a character, so the top bit of each stays clear. */
const BITS_PER_BYTE = 7;
const MAX_LENGTH = 9360;
/** Larger content has so many different grams that its sketch would rule nothing out. */
const MAX_COMPRESSED_BYTES = 128 * 1024;
const MAX_MARKS = 10;

/** A bit that a sketch has if its content holds some gram. `place` is a share of its length. */
export interface Mark {
  place: number;
  bit: number;
}

/** Compressed size measures how many different grams there are. A fifth leaves half the bits clear. */
export function sketchOf(pieces: Uint8Array[], compressedBytes: number): Buffer {
  if (compressedBytes > MAX_COMPRESSED_BYTES) return Buffer.of(2 ** BITS_PER_BYTE - 1);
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

/** Some of the marks of these ASCII texts, taken evenly from all. */
export function marksOf(texts: string[]): Mark[] {
  const hashes = texts.flatMap((text) => {
    const view = new DataView(new TextEncoder().encode(text).buffer);
    const length = text.length - GRAM_BYTES + 1;
    return Array.from({ length }, (_, at) => flagOf(view.getInt32(at, true), 2 ** PLACE_BITS));
  });
  const count = Math.min(hashes.length, MAX_MARKS);
  return Array.from({ length: count }, (_, index) => {
    const scaled = (hashes[Math.floor((index * hashes.length) / count)] as number) * BITS_PER_BYTE;
    return { place: scaled % 2 ** PLACE_BITS, bit: 1 << (scaled >> PLACE_BITS) };
  });
}
