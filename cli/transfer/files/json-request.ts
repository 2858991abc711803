import { constants } from "node:buffer";
import { decodeUtf8 } from "../../../src/model/text.ts";
import { transcode } from "../../../src/otlp/from-json.ts";
import { type Field, type Message, TracesData } from "../../../src/otlp/proto.ts";
import { asField } from "../../../src/otlp/wire.ts";
import { OPEN_OBJECT, partsOf } from "./json-bounds.ts";
import { type Piece, readRequest, unlessBad } from "./piece.ts";

const MEMBER_WITH_LIST = /^"(\w+)"\s*:\s*\[/;
const MEMBER_START_BYTES = 100;

/** Reads one OTLP/JSON request. `line` is where it starts in its file, for error messages. */
export function readJsonRequest(bytes: Buffer, line: number): Piece {
  if (bytes.length > constants.MAX_STRING_LENGTH) {
    return { problem: "It is one JSON text of over 500 MB. Save one request a line." };
  }
  return readRequest(
    () => transcode(decodeUtf8(bytes), TracesData, line),
    () => salvage(bytes, TracesData),
  );
}

/**
 * Recovers the valid parts of a damaged JSON request, as protobuf. An envelope is one of the
 * messages that wrap spans: the request, a `ResourceSpans` or a `ScopeSpans`. Each of its members,
 * and each item of its list, is converted alone, so that a bad one does not spoil the others.
 */
function salvage(bytes: Buffer, envelope: Message): Buffer {
  const contents = envelope.contents as Field;
  const inner = contents.type as Message;
  const kept: Buffer[] = [];
  for (const member of partsOf(bytes)) {
    const [opening = "", key = ""] =
      MEMBER_WITH_LIST.exec(member.toString("latin1", 0, MEMBER_START_BYTES)) ?? [];
    if (envelope.byName.get(key) !== contents) {
      const field = unlessBad(() => transcode(`{${decodeUtf8(member)}}`, envelope).data);
      if (field) kept.push(field);
      continue;
    }
    for (const item of partsOf(member.subarray(opening.length - 1))) {
      if (item[0] !== OPEN_OBJECT) continue;
      const body = inner.contents
        ? salvage(item, inner)
        : unlessBad(() => transcode(decodeUtf8(item), inner).data);
      if (body) kept.push(asField(contents.number, body));
    }
  }
  return Buffer.concat(kept);
}
