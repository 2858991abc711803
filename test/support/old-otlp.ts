// Requests as senders wrote them around OTLP 0.15, when "instrumentation library" became "scope".

import { PbfWriter } from "pbf";
import { Fields } from "../../src/otlp/wire.ts";
import { encodeRequest } from "./proto.ts";

export const withOldNames = (otlp) =>
  JSON.stringify(otlp)
    .replaceAll('"scopeSpans"', '"instrumentationLibrarySpans"')
    .replaceAll('"scope"', '"instrumentationLibrary"');

/** As protobuf, with the lists of scopes under another field number. The old one is 1000. */
export function withScopesAt(number, otlp) {
  const writer = new PbfWriter();
  for (const resources = new Fields(Buffer.from(encodeRequest(otlp))); resources.next(); ) {
    writer.writeMessage(1, () => {
      for (const fields = resources.message(); fields.next(); ) {
        writer.writeBytesField(fields.number === 2 ? number : fields.number, fields.bytes());
      }
    });
  }
  return Buffer.from(writer.finish());
}
