// A sketch is a Bloom filter of every four bytes in a row of some content, in any case. It lets SQL
// pass over most content that cannot hold a text, without inflating it.

const GRAM_BYTES = 4;
const LOWER_CASE = 0x20202020;
const MIX = 0x9e3779b1;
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

// This sees every byte that is ingested. Four loads and then four stores take a third of the time.
function flagGrams(flags: Uint8Array, bytes: Uint8Array): void {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const count = bytes.length - GRAM_BYTES + 1;
  const size = flags.length;
  let at = 0;
  for (; at + 4 <= count; at += 4) {
    const first = flagOf(view, at, size);
    const second = flagOf(view, at + 1, size);
    const third = flagOf(view, at + 2, size);
    const fourth = flagOf(view, at + 3, size);
    flags[first] = flags[second] = flags[third] = flags[fourth] = 1;
  }
  for (; at < count; at++) flags[flagOf(view, at, size)] = 1;
}

function flagOf(view: DataView, at: number, size: number): number {
  const hash = Math.imul(view.getInt32(at, true) | LOWER_CASE, MIX) >>> PLACE_BITS;
  return Math.imul(hash, size) >>> PLACE_BITS;
}

/** Some of the marks of these ASCII texts, taken evenly from all. */
export function marksOf(texts: string[]): Mark[] {
  const hashes = texts.flatMap((text) => {
    const view = new DataView(new TextEncoder().encode(text).buffer);
    const length = text.length - GRAM_BYTES + 1;
    return Array.from({ length }, (_, at) => flagOf(view, at, 2 ** PLACE_BITS));
  });
  const count = Math.min(hashes.length, MAX_MARKS);
  return Array.from({ length: count }, (_, index) => {
    const scaled = (hashes[Math.floor((index * hashes.length) / count)] as number) * BITS_PER_BYTE;
    return { place: scaled % 2 ** PLACE_BITS, bit: 1 << (scaled >> PLACE_BITS) };
  });
}
