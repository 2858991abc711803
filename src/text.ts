import { Fault } from "./fault.ts";

/** At most `max` UTF-16 units of well-formed text, never ending in half a character. */
export function cut(text: string, max: number): string {
  const splitsPair = (text.codePointAt(max - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? max - 1 : max).toWellFormed();
}

/** Drops a byte-order mark. Other encodings are refused, since a guess would corrupt the text. */
export function decodeUtf8(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    throw new Fault("invalid", "The body is not UTF-8, which JSON must be. Save it as UTF-8.");
  }
}
