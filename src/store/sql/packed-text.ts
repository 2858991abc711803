import { deflateRawSync, inflateRawSync } from "node:zlib";

// The first byte says which form the rest has.
const PLAIN = 0;
const DEFLATED = 1;
/** A shorter text gains too little for the time that a call to zlib takes. */
const DEFLATE_FROM_CHARS = 300;
const WINDOW_BITS = 12;

export function packText(text: string): Buffer {
  const [form, bytes] =
    text.length < DEFLATE_FROM_CHARS
      ? [PLAIN, Buffer.from(text)]
      : [DEFLATED, deflateRawSync(text, { windowBits: WINDOW_BITS, memLevel: 4, chunkSize: 1024 })];
  return Buffer.concat([Uint8Array.of(form), bytes]);
}

export function unpackText(packed: Buffer): string {
  const bytes = packed.subarray(1);
  return (
    packed[0] === PLAIN
      ? bytes
      : inflateRawSync(bytes, { windowBits: WINDOW_BITS, chunkSize: 4096 })
  ).toString();
}
