import { isContents, openEnvelopes } from "../../../src/otlp/envelopes.ts";
import { type Field, type Message, TracesData } from "../../../src/otlp/proto.ts";
import { validateRequest } from "../../../src/otlp/validate.ts";
import { asField, Fields } from "../../../src/otlp/wire.ts";
import { type Piece, readRequest, unlessBad } from "./piece.ts";

export const LENGTH_BYTES = 4;

export function readProtobuf(bytes: Buffer): Piece {
  return readRequest(
    () => {
      const foreignCount = openEnvelopes(bytes, TracesData);
      return { data: validated(bytes, TracesData), foreignCount };
    },
    () => salvage(bytes, TracesData),
  );
}

/** Reads the format of the Collector's file exporter, which puts a length before each message. */
export function* readLengthPrefixed(bytes: Buffer): Generator<Piece> {
  for (let at = 0; at < bytes.length; ) {
    const start = at + LENGTH_BYTES;
    const end = start > bytes.length ? start : start + bytes.readUInt32BE(at);
    const piece = readProtobuf(bytes.subarray(start, end));
    if (end > bytes.length) piece.problem ??= "The message is cut short.";
    yield { ...piece, place: `byte ${at}` };
    at = end;
  }
}

function validated(bytes: Buffer, message: Message): Buffer {
  validateRequest(bytes, message);
  return bytes;
}

/**
 * Recovers the valid fields of an envelope, which is one of the messages that wrap spans. It
 * recurses into inner envelopes, even one that the end of the file has cut short, to keep their
 * whole spans.
 */
function salvage(bytes: Buffer, envelope: Message): Buffer {
  const { number, type } = envelope.contents as Field;
  const inner = type as Message;
  const kept: (Buffer | undefined)[] = [];
  const fields = new Fields(bytes);
  const keepInner = (): number => kept.push(asField(number, salvage(fields.bytes(), inner)));
  while (unlessBad(() => fields.next())) {
    if (inner.contents && isContents(fields, envelope)) keepInner();
    else kept.push(unlessBad(() => validated(fields.whole(), envelope)));
  }
  const isCut = fields.end > bytes.length;
  if (isCut && inner.contents && isContents(fields, envelope)) keepInner();
  return Buffer.concat(kept.filter((field) => field !== undefined));
}
