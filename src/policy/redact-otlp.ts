import { PbfWriter } from "pbf";
import { writeKeyValue, writeToken } from "../otlp/json-scalars.ts";
import { KeyValue, type Message, TracesData } from "../otlp/proto.ts";
import { decodeValue, splitKeyValue } from "../otlp/value.ts";
import { asBuffer, Fields } from "../otlp/wire.ts";
import { PAIR_NAME } from "./key-rules.ts";
import type { Redactor } from "./redactor.ts";

/** Redacts every text and attribute of a validated `TracesData`, wherever it stands. */
export function redactOtlp(data: Buffer, redactor: Redactor): Buffer {
  const writer = new PbfWriter(new Uint8Array(data.length + 64));
  const copy = (open: () => Fields, message: Message): void => {
    let isPaired: ((key: string) => boolean) | undefined;
    for (const fields = open(); fields.next(); ) {
      const field = message.byNumber[fields.number];
      // We cannot search an unknown field for secrets, so it is left out.
      if (field === undefined) continue;
      const { number, type } = field;
      if (type === KeyValue) {
        const [key, encoded] = splitKeyValue(fields.message());
        const value = encoded ? decodeValue(encoded, Number.POSITIVE_INFINITY) : null;
        isPaired ??= redactor.rules.keys.pairedIn(namesAmong(open(), number));
        writeKeyValue(writer, number, ...redactor.entry(key, value, isPaired(key)));
      } else if (type === "string") writeToken(writer, field, redactor.text(fields.text()));
      else if (typeof type === "object")
        writer.writeMessage(number, () => copy(() => fields.message(), type), null);
      else {
        const whole = fields.whole();
        writer.realloc(whole.length);
        writer.buf.set(whole, writer.pos);
        writer.pos += whole.length;
      }
    }
  };
  copy(() => new Fields(data), TracesData);
  return asBuffer(writer.finish());
}

/** The attributes in the field of this number that may name another, as `headers.0.name` does. */
function* namesAmong(fields: Fields, number: number): Generator<[string, unknown]> {
  while (fields.next()) {
    if (fields.number !== number) continue;
    const [key, encoded] = splitKeyValue(fields.message());
    if (encoded && PAIR_NAME.test(key)) yield [key, decodeValue(encoded, Number.POSITIVE_INFINITY)];
  }
}
