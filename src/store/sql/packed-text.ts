import { deflateRawSync, inflateRawSync } from "node:zlib";
import { asBuffer } from "../../otlp/wire.ts";

// A packed text is bytes, which these functions give and take as hex. The first byte says which form
// the rest has.
const PLAIN = "00";
const DEFLATED = "01";
/** A shorter text gains too little for the time that a call to zlib takes. */
const DEFLATE_FROM_CHARS = 300;
const WINDOW_BITS = 12;

export function packText(text: string): string {
  if (text.length < DEFLATE_FROM_CHARS) return [PLAIN, Buffer.from(text).toHex()].join("");
  const options = { windowBits: WINDOW_BITS, memLevel: 4, chunkSize: 1024 };
  return [DEFLATED, deflateRawSync(text, options).toHex()].join("");
}

export function unpackText(hex: string): string {
  const bytes = Uint8Array.fromHex(hex.slice(PLAIN.length));
  if (hex.startsWith(PLAIN)) return asBuffer(bytes).toString();
  return inflateRawSync(bytes, { windowBits: WINDOW_BITS, chunkSize: 4096 }).toString();
}
