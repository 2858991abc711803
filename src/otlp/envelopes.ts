import { Fault } from "../model/fault.ts";
import type { Field, Message } from "./proto.ts";
import { asField, DELIMITED, delimitedHeader, Fields } from "./wire.ts";

// A request, its resources and their scopes are envelopes: each holds a list of the next. OTLP says
// to ignore unknown fields, but an envelope that has those in place of its list probably holds
// spans in some other format, and ignoring it would hide a loss. We call such an envelope foreign.

/**
 * The field number to which OTLP 0.15 moved the old lists of scopes, such as
 * `instrumentation_library_spans`.
 */
const OLD_SCOPES = 1000;
/**
 * The tag of today's list of scopes (field 2), with the bit that says that another byte follows.
 */
const PADDED_SCOPES_TAG = 0x92;

export function notOtlp(encoding: string, request: Message): Fault {
  return new Fault(
    "invalid",
    `The body is ${encoding} but not OTLP: it has no ${request.contents?.name}.`,
  );
}

/**
 * Adds an empty item to a request for each foreign envelope. It has no IDs, so it is rejected, and
 * the sender learns from `partial_success` that something was left out while the rest was stored.
 */
export function withRejects(data: Buffer, request: Message, foreignCount: number): Buffer {
  if (foreignCount === 0) return data;
  const wrap = ({ contents }: Message): Buffer => {
    const { number, type } = contents as Field;
    if (!(type as Message).contents) {
      return Buffer.alloc(2 * foreignCount, delimitedHeader(number, 0));
    }
    const inner = wrap(type as Message);
    return asField(number, inner);
  };
  return Buffer.concat([data, wrap(request)]);
}

/**
 * Prepares a protobuf request that has just arrived, and returns the number of foreign envelopes in
 * it. A list of scopes under the old field number is given today's number, in place. The decoder
 * cannot simply accept both numbers, because it also reads stored spans, whose resources may hold
 * an old list that was never validated.
 */
export function openEnvelopes(data: Buffer, request: Message): number {
  let foreignCount = 0;
  const open = (fields: Fields, envelope: Message): void => {
    const contents = envelope.contents as Field;
    let hasContents = false;
    let hasUnknown = false;
    while (fields.next()) {
      if (isContents(fields, envelope)) {
        if (fields.number === OLD_SCOPES) renumber(fields);
        hasContents = true;
        const inner = contents.type as Message;
        if (inner.contents) open(fields.message(), inner);
      } else if (!envelope.byNumber[fields.number]) {
        hasUnknown ||= fields.wireType === DELIMITED || envelope === request;
      }
    }
    if (hasContents || !hasUnknown) return;
    if (envelope === request) throw notOtlp("protobuf", request);
    foreignCount++;
  };
  open(new Fields(data), request);
  return foreignCount;
}

/**
 * Overwrites the old tag with today's. The old one takes two bytes, so the new one is padded with
 * zeros to the same length, and no other byte has to move.
 */
function renumber({ buffer, fieldStart }: Fields): void {
  // A sender may have padded the tag further, and then its second byte is not its last.
  const continues = (buffer[fieldStart + 1] as number) & 0x80;
  buffer.set([PADDED_SCOPES_TAG, continues], fieldStart);
}

/** Whether the current field is an item of the envelope's list. */
export function isContents({ number, wireType }: Fields, envelope: Message): boolean {
  const isOld = number === OLD_SCOPES && envelope.byName.has("resource");
  return wireType === DELIMITED && (isOld || number === envelope.contents?.number);
}
