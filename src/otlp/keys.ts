import type { Fields } from "./wire.ts";

const MAX_CACHED_BYTES = 100;
const cache: string[] = Array.from({ length: 1024 }, () => "");

/**
 * Decodes an attribute's key, through a small cache. Every span repeats the same few keys, and
 * comparing bytes with a cached key costs far less than calling the runtime's UTF-8 decoder.
 */
export function decodeKey(fields: Fields): string {
  const { buffer, start, end } = fields;
  if (end - start > MAX_CACHED_BYTES) return fields.text();
  let hash = 0;
  for (let at = start; at < end; at++) hash = (hash * 31 + (buffer[at] as number)) | 0;
  const slot = hash & (cache.length - 1);

  const cached = cache[slot] as string;
  let matches = cached.length === end - start;
  for (let at = start; matches && at < end; at++) {
    const byte = buffer[at] as number;
    matches = byte < 0x80 && byte === cached.charCodeAt(at - start);
  }
  if (!matches) cache[slot] = fields.text();
  return cache[slot] as string;
}
