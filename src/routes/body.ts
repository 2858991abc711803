import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from "node:zlib";
import { Fault } from "../fault.ts";
import { KiB } from "../limits.ts";
import type { Lease } from "./in-flight.ts";

const CHUNK_BYTES = 256 * KiB;

type Inflate = (bytes: Buffer, options: ZlibOptions) => Buffer;

/** Some senders mean zlib's format by `deflate`, and some the bare stream. MLflow takes both. */
const inflateEither: Inflate = (bytes, options) => {
  const hasZlibHeader = bytes.length >= 2 && (bytes.readUInt16BE() & 0x0f00) === 0x0800;
  return (hasZlibHeader ? inflateSync : inflateRawSync)(bytes, options);
};

const INFLATERS = new Map<string, Inflate>([
  ["identity", (bytes) => bytes],
  ["gzip", gunzipSync],
  ["deflate", inflateEither],
]);

export interface BodyLimit {
  maxBytes: number;
  /** The message for a body that is larger, before or after decompression. */
  refusal: string;
}

/** Reads a request's body into one buffer, decompressed. */
export async function readBody(request: Request, limit: BodyLimit, lease?: Lease): Promise<Buffer> {
  const coding = request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
  const inflate = INFLATERS.get(coding);
  if (inflate === undefined) {
    throw new Fault(
      "unsupportedMedia",
      "Content-Encoding must be gzip or deflate, or be left out.",
    );
  }
  // Compression adds a little to data that it cannot shrink.
  const maxSent = coding === "identity" ? limit.maxBytes : limit.maxBytes + 64 * KiB;
  const sent = await readStream(request, { ...limit, maxBytes: maxSent }, lease);
  if (sent.length === 0) return sent;

  let body: Buffer;
  try {
    body = inflate(sent, { maxOutputLength: limit.maxBytes });
  } catch (error) {
    if (error instanceof RangeError) throw new Fault("tooLarge", limit.refusal);
    throw new Fault(
      "invalid",
      `The body is not valid ${coding}, which its Content-Encoding names.`,
    );
  }
  lease?.resize(body.length);
  return body;
}

async function readStream(request: Request, limit: BodyLimit, lease?: Lease): Promise<Buffer> {
  let buffer = Buffer.alloc(0);
  let filled = 0;
  const reserve = (needed: number, wanted: number): void => {
    if (needed > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
    if (needed <= buffer.length) return;
    const size = Math.min(Math.max(needed, wanted), limit.maxBytes);
    lease?.resize(size);
    const larger = Buffer.allocUnsafe(size);
    buffer.copy(larger, 0, 0, filled);
    buffer = larger;
  };

  reserve(Number(request.headers.get("content-length")) || 0, 0);
  // The default reader hands over 4 KB at a time, which costs more than decoding it.
  const reader = request.body?.getReader({ mode: "byob" });
  let chunk = new Uint8Array(Math.min(buffer.length || CHUNK_BYTES, CHUNK_BYTES));
  while (reader) {
    const { value } = await reader.readAtLeast(chunk.length, chunk);
    if (!value?.length) break;
    reserve(filled + value.length, 2 * buffer.length);
    buffer.set(value, filled);
    filled += value.length;
    chunk = new Uint8Array(value.buffer);
  }
  return buffer.subarray(0, filled);
}
