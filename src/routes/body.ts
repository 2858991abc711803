import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from "node:zlib";
import { Fault } from "../fault.ts";
import { KiB } from "../limits.ts";
import { Lease } from "./in-flight.ts";

const CHUNK_BYTES = 256 * KiB;
const DISCARD_MS = 1000;

const readToEnd = new WeakSet<Request>();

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

/** Reads a body that may be large, and counts it against the isolate's memory while it is used. */
export async function withLargeBody<T>(
  request: Request,
  limit: BodyLimit,
  use: (body: Buffer) => Promise<T>,
): Promise<T> {
  const lease = new Lease();
  try {
    return await use(await readBody(request, limit, lease));
  } finally {
    lease.release();
  }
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
  for await (const chunk of chunksOf(
    request,
    Math.min(buffer.length || CHUNK_BYTES, CHUNK_BYTES),
  )) {
    reserve(filled + chunk.length, 2 * buffer.length);
    buffer.set(chunk, filled);
    filled += chunk.length;
  }
  return buffer.subarray(0, filled);
}

/**
 * Reads and drops what is left of a body, for a short while. A sender that is cut off in mid-write
 * sees a broken connection and not the refusal, and the JavaScript exporter then crashes its app.
 */
export async function discardRest(request: Request): Promise<void> {
  if (request.body === null || readToEnd.has(request)) return;
  const drain = async (): Promise<void> => {
    for await (const _ of chunksOf(request, CHUNK_BYTES));
  };
  await Promise.race([drain().catch(() => {}), scheduler.wait(DISCARD_MS)]);
}

/** Each chunk is valid until the next. The default reader's 4 KB chunks cost more than decoding. */
async function* chunksOf(request: Request, size: number): AsyncGenerator<Uint8Array> {
  const reader = request.body?.getReader({ mode: "byob" });
  try {
    for (let chunk = new Uint8Array(size); reader; ) {
      const { value } = await reader.readAtLeast(size, chunk);
      if (!value?.length) break;
      yield value;
      chunk = new Uint8Array(value.buffer);
    }
    readToEnd.add(request);
  } finally {
    reader?.releaseLock();
  }
}
