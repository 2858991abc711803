import { constants } from "node:buffer";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { Fault } from "../../src/fault.ts";
import { decodeSpans } from "../../src/otlp/decode.ts";
import { protobufFromJson } from "../../src/otlp/from-json.ts";
import { TracesData } from "../../src/otlp/messages.ts";
import type { Span } from "../../src/otlp/span.ts";
import { validateRequest } from "../../src/otlp/validate.ts";
import { decodeUtf8 } from "../../src/text.ts";
import type { Tally } from "./tally.ts";

const NEWLINE = 0x0a;
const GZIP_MAGIC = "1f8b";
const ZSTD_MAGIC = "28b52ffd";
const LENGTH_BYTES = 4;

/** A part of a file that is read, or found to be bad, on its own. */
interface Piece {
  /** Where it is, if it is not the whole. */
  place: string;
  toProtobuf(): Buffer;
}

/** The spans of an OTLP file, whose form is told by its content. What is bad is noted. */
export function* readOtlpFile(path: string, tally: Tally): Generator<Span> {
  try {
    for (const { place, toProtobuf } of piecesOf(readUnzipped(path))) {
      try {
        yield* decodeSpans(toProtobuf());
      } catch (error) {
        tally.noteOrThrow(path + place, error);
      }
    }
  } catch (error) {
    tally.noteOrThrow(path, error);
  }
}

function readUnzipped(path: string): Buffer {
  try {
    const bytes = readFileSync(path);
    return bytes.toString("hex", 0, 2) === GZIP_MAGIC ? gunzipSync(bytes) : bytes;
  } catch (error) {
    throw new Fault("invalid", `It cannot be read: ${(error as Error).message}.`);
  }
}

function piecesOf(bytes: Buffer): Iterable<Piece> {
  if (bytes.length === 0) throw new Fault("invalid", "It is empty.");
  if (bytes.toString("hex", 0, LENGTH_BYTES + 4).includes(ZSTD_MAGIC)) {
    throw new Fault("invalid", "It is compressed with zstd. Only gzip is read.");
  }
  if (bytes[0] === NEWLINE) {
    // This byte opens every protobuf request, and JSON after a blank line.
    try {
      validated(bytes);
      return [{ place: "", toProtobuf: () => bytes }];
    } catch (error) {
      if (!/^\s*[[{]\s*["{]/.test(bytes.toString("latin1", 0, 100))) throw error;
    }
  } else if ((bytes[0] as number) < 8 && bytes[LENGTH_BYTES] === NEWLINE) return framed(bytes);
  return isJsonLines(bytes) ? jsonLines(bytes) : [{ place: "", toProtobuf: () => fromJson(bytes) }];
}

function validated(message: Buffer): Buffer {
  validateRequest(message, TracesData);
  return message;
}

/** The Collector's file exporter writes each protobuf message after its length. */
function* framed(bytes: Buffer): Generator<Piece> {
  for (let at = 0; at < bytes.length; ) {
    const start = at + LENGTH_BYTES;
    const end = start > bytes.length ? start : start + bytes.readUInt32BE(at);
    if (end > bytes.length) throw new Fault("invalid", `The message at byte ${at} is cut short.`);
    yield { place: `, byte ${at}`, toProtobuf: () => validated(bytes.subarray(start, end)) };
    at = end;
  }
}

function isJsonLines(bytes: Buffer): boolean {
  const end = bytes.indexOf(NEWLINE);
  const around = bytes.toString("latin1", Math.max(end - 8, 0), end + 8);
  return end > 0 && /\}[ \t\r]*\n\s*\{/.test(around);
}

/** Line by line, since a file may be larger than a string, and its last line half written. */
function* jsonLines(bytes: Buffer): Generator<Piece> {
  for (let at = 0, number = 1; at < bytes.length; number++) {
    const end = bytes.indexOf(NEWLINE, at) + 1 || bytes.length;
    const line = bytes.subarray(at, end);
    at = end;
    // The Collector may write all three signals to one file.
    if (/^\s*\{\s*"resource(?:Logs|Metrics)"/.test(line.toString("utf8", 0, 40))) continue;
    yield { place: `, line ${number}`, toProtobuf: () => fromJson(line) };
  }
}

function fromJson(bytes: Buffer): Buffer {
  if (bytes.length > constants.MAX_STRING_LENGTH) {
    throw new Fault("tooLarge", "It is one JSON text of over 500 MB. Save one request a line.");
  }
  return protobufFromJson(decodeUtf8(bytes));
}
