import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from "node:zlib";
import { Fault } from "../fault.ts";
import { type Lease, tooBusy } from "../in-flight.ts";
import { KiB } from "../limits.ts";
import type { AppContext } from "./context.ts";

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
  /** How many times its size a body takes in memory while it is worked on. */
  weight: number;
  /** The message for a body that is larger, before or after decompression. */
  refusal: string;
}

/** Reads a request's body into one buffer, decompressed, within the isolate's memory. */
export async function readBody(c: AppContext, limit: BodyLimit): Promise<Buffer> {
  const request = c.req.raw;
  const { lease } = c.var.services;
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

  const maxOutputLength = Math.min(limit.maxBytes, Math.floor(lease.room / limit.weight));
  let body: Buffer;
  try {
    body = inflate(sent, { maxOutputLength });
  } catch (error) {
    if (error instanceof RangeError) {
      throw maxOutputLength < limit.maxBytes ? tooBusy() : new Fault("tooLarge", limit.refusal);
    }
    throw new Fault(
      "invalid",
      `The body is not valid ${coding}, which its Content-Encoding names.`,
    );
  }
  lease.grow(body.length * limit.weight);
  return body;
}

async function readStream(request: Request, limit: BodyLimit, lease: Lease): Promise<Buffer> {
  let buffer = Buffer.alloc(0);
  let filled = 0;
  const reserve = (needed: number, wanted: number): void => {
    if (needed > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
    if (needed <= buffer.length) return;
    const size = Math.min(Math.max(needed, wanted), limit.maxBytes);
    lease.grow(size * limit.weight);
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
