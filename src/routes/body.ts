import { gunzipSync, inflateRawSync, inflateSync, type ZlibOptions } from "node:zlib";
import type { Lease } from "../memory/lease.ts";
import { Fault } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import { decodeUtf8, newUtf8Decoder } from "../model/text.ts";
import type { AppContext } from "./context.ts";

const FIRST_PIECE_BYTES = 16 * KiB;
/**
 * While a body is being stored, memory also holds it as rows, compressed, as hex and as the text of
 * a D1 call. A large body is stored a part at a time, so those copies have a ceiling.
 */
const WORKING_COPIES = 6;
const MAX_WORKING_BYTES = 16 * MiB;
/**
 * We guess that a compressed body grows by this factor, and multiply by it again if that is too
 * low.
 */
const INFLATION = 8;
/** Exporters give up after ten seconds by default, and a refusal must reach them before that. */
const DISCARD_SECONDS = 5;
/** We keep up with a slower sender, so it gets its refusal even if we stop reading early. */
const QUICK_BYTES_A_SECOND = MiB;

const readToEnd = new WeakSet<Request>();

type Inflate = (bytes: Buffer, options: ZlibOptions) => Buffer;

/**
 * By `deflate`, some senders mean zlib's format and others a raw stream. Like MLflow, we take both.
 */
const inflateEither: Inflate = (bytes, options) => {
  const hasZlibHeader = bytes.length >= 2 && (bytes.readUInt16BE() & 0x0f00) === 0x0800;
  return (hasZlibHeader ? inflateSync : inflateRawSync)(bytes, options);
};

const INFLATERS = new Map<string, Inflate>([
  ["gzip", gunzipSync],
  ["deflate", inflateEither],
]);

export const CODINGS = ["identity", ...INFLATERS.keys()];

export interface BodyLimit {
  maxBytes: number;
  /** How many times its size a body takes in memory once it is decoded. */
  weight: number;
  /** The error message for a body that is over `maxBytes`, before or after decompression. */
  refusal: string;
}

/** How a body is packed. HTTP says that in its headers, and gRPC in a prefix of the message. */
interface Packing {
  /** The header that names the coding. */
  header: string;
  coding: string;
  /** The length that the body must have as it is sent, unless the runtime checks that. */
  length?: number;
}

/**
 * Reads a request's body into one decompressed buffer, and reserves memory for it as it arrives.
 */
export async function readBody(
  c: AppContext,
  limit: BodyLimit,
  packing: Packing = { header: "Content-Encoding", coding: codingOf(c.req.raw) },
): Promise<Buffer> {
  const { lease } = c.var.storage;
  const { header, coding, length } = packing;
  const inflate = INFLATERS.get(coding);
  if (inflate === undefined && coding !== "identity") {
    throw new Fault("unsupportedMedia", `${header} must be gzip or deflate, or be left out.`);
  }
  // Compression adds a little to data that it cannot shrink.
  const maxBytes = inflate ? limit.maxBytes + 64 * KiB : limit.maxBytes;
  let body: Buffer = Buffer.concat(
    await Array.fromAsync(piecesOf(c, { ...limit, maxBytes }, (bytesRead) => bytesRead, length)),
  );
  if (length !== undefined && length !== body.length) {
    throw new Fault(
      "invalid",
      `A message of ${length} bytes was announced, but ${body.length} came.`,
    );
  }
  if (inflate && body.length > 0) body = await inflateWithin(body, inflate, packing, limit, lease);
  const workingBytes = Math.min(WORKING_COPIES * body.length, MAX_WORKING_BYTES);
  await lease.hold("body", limit.weight * body.length + workingBytes);
  return body;
}

/**
 * Gives a body's text as it arrives, for a caller that holds no more than `windowBytes` of it at a
 * time. The body cannot be compressed, since one piece could then inflate to any size.
 */
export async function* readTextInPieces(
  c: AppContext,
  limit: BodyLimit,
  windowBytes: number,
): AsyncGenerator<string> {
  if (codingOf(c.req.raw) !== "identity") {
    throw new Fault("unsupportedMedia", "Send this body without a Content-Encoding.");
  }
  const memoryFor = (bytesRead: number): number => limit.weight * Math.min(bytesRead, windowBytes);
  const decoder = newUtf8Decoder();
  for await (const piece of piecesOf(c, limit, memoryFor)) {
    yield decodeUtf8(piece, decoder, true);
  }
  yield decodeUtf8(new Uint8Array(), decoder);
}

/** Reads the first few bytes of a body, or as many as it has. `readBody` then gives the rest. */
export async function readStart(c: AppContext, size: number): Promise<Buffer> {
  const { body } = c.req.raw;
  return Buffer.from(body ? await c.var.storage.lease.awaitClient(readPiece(body, size)) : []);
}

export function codingOf(request: Request, header = "content-encoding"): string {
  return request.headers.get(header)?.trim().toLowerCase() || "identity";
}

/**
 * Reserves memory only for what has arrived and for the next piece, so that a client cannot tie up
 * memory by announcing a large body.
 */
async function* piecesOf(
  c: AppContext,
  limit: BodyLimit,
  memoryFor: (bytesRead: number) => number,
  announced = Number(c.req.header("content-length") ?? 0),
): AsyncGenerator<Uint8Array> {
  const request = c.req.raw;
  const { lease } = c.var.storage;
  if (announced > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
  if (request.body === null) return;
  for (let filled = 0, isWhole = false; !isWhole; ) {
    // Reading in the default 4 KB chunks takes longer than decoding the body, so we read pieces
    // that grow with it.
    const usual = Math.min(Math.max(filled, FIRST_PIECE_BYTES), limits.pieceBytes);
    // Asking for one byte more than was announced finds the end without another read.
    const size = filled < announced ? Math.min(usual, announced - filled + 1) : usual;
    await lease.hold("body", memoryFor(filled + size));
    const piece = await lease.awaitClient(readPiece(request.body, size));
    filled += piece.length;
    isWhole = piece.length < size;
    if (filled > limit.maxBytes) throw new Fault("tooLarge", limit.refusal);
    yield piece;
  }
  readToEnd.add(request);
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
  { header, coding }: Packing,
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
        throw new Fault("invalid", `The body is not valid ${coding}, which its ${header} names.`);
      }
      if (maxOutputLength === maxBytes) throw new Fault("tooLarge", refusal);
    }
  }
}

/**
 * Reads and discards the rest of a refused body, for as long as it comes quickly. Closing a
 * connection that has unread bytes resets it. The sender would see that instead of the refusal, and
 * the JavaScript exporter would crash its app.
 */
export async function discardRest(request: Request): Promise<void> {
  const { body } = request;
  // The body of a client that has stalled is still locked by the read that waits for it.
  if (body === null || body.locked || readToEnd.has(request)) return;
  let bytes = 0;
  const drain = async (): Promise<void> => {
    // The pieces are small because no memory is reserved for them.
    while ((await readPiece(body, FIRST_PIECE_BYTES)).length > 0) bytes += FIRST_PIECE_BYTES;
  };
  const drained = drain().catch(() => {});
  for (let second = 0; second < DISCARD_SECONDS; second++) {
    bytes = 0;
    await Promise.race([drained, scheduler.wait(1000)]);
    if (bytes < QUICK_BYTES_A_SECOND) return;
  }
}
