import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from "node:zlib";
import type { Lease } from "../memory/lease.ts";
import { Fault } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import type { AppContext } from "./context.ts";

const FIRST_PIECE_BYTES = 16 * KiB;
/**
 * While a body is stored it is also held as rows, compressed, as hex and as the text of a D1 call.
 * That is done a window at a time, so it stops growing with the body.
 */
const WORKING_COPIES = 6;
const MAX_WORKING_BYTES = 16 * MiB;
/** The first guess at how much a compressed body grows, and how fast the guesses rise. */
const INFLATION = 8;
const DISCARD_MS = 1000;

const readToEnd = new WeakSet<Request>();

type Inflate = (bytes: Buffer, options: ZlibOptions) => Buffer;

/** Some senders mean zlib's format by `deflate`, and some the bare stream. MLflow takes both. */
const inflateEither: Inflate = (bytes, options) => {
  const hasZlibHeader = bytes.length >= 2 && (bytes.readUInt16BE() & 0x0f00) === 0x0800;
  return (hasZlibHeader ? inflateSync : inflateRawSync)(bytes, options);
};

const INFLATERS = new Map<string, Inflate>([
  ["gzip", gunzipSync],
  ["deflate", inflateEither],
]);

export interface BodyLimit {
  maxBytes: number;
  /** How many times its size a body takes in memory once it is decoded. */
  weight: number;
  /** The message for a body that is larger, before or after decompression. */
  refusal: string;
}

/** Reads a request's body into one buffer, decompressed, within the isolate's memory. */
export async function readBody(c: AppContext, limit: BodyLimit): Promise<Buffer> {
  const request = c.req.raw;
  const { lease } = c.var.storage;
  const coding = request.headers.get("content-encoding")?.trim().toLowerCase() || "identity";
  const inflate = INFLATERS.get(coding);
  if (inflate === undefined && coding !== "identity") {
    throw new Fault(
      "unsupportedMedia",
      "Content-Encoding must be gzip or deflate, or be left out.",
    );
  }
  // Compression adds a little to data that it cannot shrink.
  const maxSent = inflate ? limit.maxBytes + 64 * KiB : limit.maxBytes;
  let body = await readStream(request, { ...limit, maxBytes: maxSent }, lease);
  if (inflate && body.length > 0) body = await inflateWithin(body, inflate, coding, limit, lease);
  const workingBytes = Math.min(WORKING_COPIES * body.length, MAX_WORKING_BYTES);
  await lease.hold("body", limit.weight * body.length + workingBytes);
  return body;
}

/** Memory is held for what has arrived and for the next piece, whatever length was announced. */
async function readStream(request: Request, limit: BodyLimit, lease: Lease): Promise<Buffer> {
  const announced = Number(request.headers.get("content-length"));
  if (announced > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
  if (request.body === null) return Buffer.alloc(0);
  const pieces: Uint8Array[] = [];
  for (let filled = 0, isWhole = false; !isWhole; ) {
    // The default reader's 4 KB chunks cost more than decoding, so pieces grow with the body.
    const usual = Math.min(Math.max(filled, FIRST_PIECE_BYTES), limits.pieceBytes);
    // Asking for one byte more than was announced finds the end without another read.
    const size = filled < announced ? Math.min(usual, announced - filled + 1) : usual;
    await lease.hold("body", filled + size);
    const piece = await lease.awaitClient(readPiece(request.body, size));
    pieces.push(piece);
    filled += piece.length;
    isWhole = piece.length < size;
    if (filled > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
  }
  readToEnd.add(request);
  return Buffer.concat(pieces);
}

/** A piece is shorter than `size` only at the end of the body. */
async function readPiece(body: ReadableStream, size: number): Promise<Uint8Array> {
  const reader = body.getReader({ mode: "byob" });
  const { value } = await reader.readAtLeast(size, new Uint8Array(size));
  reader.releaseLock();
  return value ?? new Uint8Array();
}

async function inflateWithin(
  sent: Buffer,
  inflate: Inflate,
  coding: string,
  { maxBytes, refusal }: BodyLimit,
  lease: Lease,
): Promise<Buffer> {
  for (let guess = INFLATION * sent.length; ; guess *= INFLATION) {
    const maxOutputLength = Math.min(guess, maxBytes);
    await lease.hold("body", sent.length + maxOutputLength);
    try {
      return inflate(sent, { maxOutputLength });
    } catch (error) {
      if (!(error instanceof RangeError)) {
        throw new Fault(
          "invalid",
          `The body is not valid ${coding}, which its Content-Encoding names.`,
        );
      }
      if (maxOutputLength === maxBytes) throw new Fault("tooLarge", refusal);
    }
  }
}

/**
 * Reads and drops what is left of a body, for a short while. A sender that is cut off in mid-write
 * sees a broken connection and not the refusal, and the JavaScript exporter then crashes its app.
 */
export async function discardRest(request: Request): Promise<void> {
  const { body } = request;
  // The body of a client that has stalled is still locked by the read that waits for it.
  if (body === null || body.locked || readToEnd.has(request)) return;
  const drain = async (): Promise<void> => {
    // No memory is held for this, so the pieces are small.
    while ((await readPiece(body, FIRST_PIECE_BYTES)).length > 0);
  };
  await Promise.race([drain().catch(() => {}), scheduler.wait(DISCARD_MS)]);
}
