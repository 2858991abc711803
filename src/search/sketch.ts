// A sketch is a Bloom filter of the four-character pieces of the words in some content, in any case.
// It lets SQL pass over most content that cannot hold a text, without inflating it.

const GRAM_CHARS = 4;
const MAX_BYTES = 32 * 1024;
const MAX_MARKS = 8;
const MIX = 0x9e3779b1;

/** Zero for what is no part of a word. The top bit shows when a gram has all its characters. */
const CODES = Uint8Array.from({ length: 256 }, (_, byte) =>
  /[a-z0-9]/i.test(String.fromCharCode(byte)) ? byte | 0xa0 : 0,
);

/** SQL can read a byte only as a character, so the top bit of each stays clear. */
const BITS = Uint8Array.from({ length: 256 }, (_, index) => 1 << (index % 7));

export const PLACE_BITS = 16;

/** A bit that a sketch has if its content holds some gram. `place` is a share of its length. */
export interface Mark {
  place: number;
  bit: number;
}

/** Compressed size measures how many different grams there are. A sixth leaves most bits clear. */
export function sketchOf(pieces: Uint8Array[], compressedBytes: number): Buffer {
  const length = Math.min(Math.ceil(compressedBytes / 6), MAX_BYTES);
  const sketch = Buffer.alloc(length);
  for (const piece of pieces) addGrams(sketch, piece);
  return sketch;
}

// This sees every byte that is ingested, so it has no branch to mispredict.
function addGrams(sketch: Uint8Array, bytes: Uint8Array): void {
  const { length } = sketch;
  for (let index = 0, gram = 0; index < bytes.length; index++) {
    const code = CODES[bytes[index] as number] as number;
    gram = ((gram << 8) | code) & -(code >> 7);
    const hash = Math.imul(gram, MIX);
    const at = ((hash >>> PLACE_BITS) * length) >>> PLACE_BITS;
    sketch[at] = (sketch[at] as number) | (bitOf(hash) & (gram >> 31));
  }
}

function bitOf(hash: number): number {
  return BITS[(hash >>> 8) & 0xff] as number;
}

/** Some of the marks of these words of ASCII letters and digits, taken evenly from all. */
export function marksOf(words: string[]): Mark[] {
  const grams = words.flatMap((word) => {
    const codes = Buffer.from(Buffer.from(word).map((byte) => CODES[byte] as number));
    return Array.from({ length: word.length - GRAM_CHARS + 1 }, (_, at) => codes.readInt32BE(at));
  });
  const count = Math.min(grams.length, MAX_MARKS);
  return Array.from({ length: count }, (_, index) => {
    const hash = Math.imul(grams[Math.floor((index * grams.length) / count)] as number, MIX);
    return { place: hash >>> PLACE_BITS, bit: bitOf(hash) };
  });
}
