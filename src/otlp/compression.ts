import {
  brotliCompressSync,
  brotliDecompressSync,
  constants,
  gunzipSync,
  gzipSync,
} from "node:zlib";
import { KiB, MAX_ROW_BYTES, MiB } from "../model/limits.ts";
import { chunksWithin } from "../model/lists.ts";
import type { Codec } from "../model/span.ts";
import { totalLength } from "./encode.ts";

/** Leaves room for what gzip adds to data that it cannot shrink. */
const SLICE_BYTES = MAX_ROW_BYTES - 4 * KiB;
const GZIP_LEVEL = 3;
const BROTLI_QUALITY = 2;

// Gzip is the archive's format, so it moves there as it is. But it sees only 32 KB back, and
// misses a long chat history that each model call repeats. docs/benchmark.md has the figures.
const BROTLI_FROM_BYTES = 32 * KiB;
const BROTLI_UP_TO_BYTES = 4 * MiB;

/** Compresses the joined pieces for D1, in parts that each fit a row. */
export function compressContent(pieces: Uint8Array[]): { codec: Codec; parts: Buffer[] } {
  const size = totalLength(pieces);
  if (size < BROTLI_FROM_BYTES || size > BROTLI_UP_TO_BYTES) {
    return { codec: "gzip", parts: gzipMembers(pieces) };
  }
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: BROTLI_QUALITY,
    [constants.BROTLI_PARAM_SIZE_HINT]: size,
  };
  return { codec: "br", parts: slices(brotliCompressSync(Buffer.concat(pieces), { params })) };
}

/** Gzip members that inflate, end to end, to the joined pieces, with no copy of the whole. */
export function gzipMembers(pieces: Uint8Array[]): Buffer[] {
  const runs = chunksWithin(pieces.flatMap(slices), SLICE_BYTES, (piece) => piece.length);
  return Array.from(runs, (run) => gzipSync(Buffer.concat(run), { level: GZIP_LEVEL }));
}

/** Throws if the checksums are wrong. */
export function checkGzip(data: Buffer, rawSize: number): void {
  // One chunk of the right size spares a second copy of the whole.
  gunzipSync(data, { chunkSize: Math.max(rawSize + 1, constants.Z_MIN_CHUNK) });
}

export function decompress(codec: Codec, data: Buffer): Buffer {
  return codec === "br" ? brotliDecompressSync(data) : gunzipSync(data);
}

/** Undefined for data that is cut short or damaged. */
export function decompressIfSound(codec: Codec, data: Buffer): Buffer | undefined {
  try {
    return data.length > 0 ? decompress(codec, data) : undefined;
  } catch {
    return undefined;
  }
}

function slices<T extends Uint8Array>(bytes: T): T[] {
  if (bytes.length <= SLICE_BYTES) return [bytes];
  return Array.from(
    { length: Math.ceil(bytes.length / SLICE_BYTES) },
    (_, index) => bytes.subarray(index * SLICE_BYTES, (index + 1) * SLICE_BYTES) as T,
  );
}
