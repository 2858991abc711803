import { JsonWriter } from "./json-writer.ts";
import { AnyValue, type Field, type Message, ResourceSpans } from "./proto.ts";
import { Fields } from "./wire.ts";

/** Prints validated `TracesData` messages as one OTLP/JSON request. */
export async function* jsonFromProtobuf(
  messages: AsyncIterable<Buffer>,
): AsyncGenerator<Uint8Array> {
  const out = new JsonWriter().raw('{"resourceSpans":[');
  let separator = "";
  for await (const message of messages) {
    for (const fields = new Fields(message); fields.next(); separator = ",") {
      printMessage(out.raw(separator), fields.message(), ResourceSpans);
    }
    yield* out.drain();
  }
  yield* out.raw("]}").drain();
}

function printMessage(out: JsonWriter, fields: Fields, message: Message): void {
  // Fields are grouped first, because protobuf may scatter a list's items among other fields.
  const occurrences = new Map<Field, Fields[]>();
  while (fields.next()) {
    const field = message.byNumber[fields.number];
    if (field === undefined) continue;
    if (message === AnyValue) occurrences.clear();
    const own = new Fields(fields.buffer, fields.fieldStart, fields.end);
    own.next();
    const earlier = field.repeated ? occurrences.get(field) : undefined;
    if (earlier) earlier.push(own);
    else occurrences.set(field, [own]);
  }

  let separator = "";
  out.raw("{");
  for (const [field, items] of occurrences) {
    out.raw(`${separator}"${field.name}":`);
    if (field.repeated) out.list(items, (item) => printField(out, item, field));
    else printField(out, items[0] as Fields, field);
    separator = ",";
  }
  out.raw("}");
}

function printField(out: JsonWriter, item: Fields, { type }: Field): void {
  if (typeof type !== "string") printMessage(out, item.message(), type);
  else if (type === "string") out.text(item.text());
  else if (type === "id") out.text(item.hex());
  else if (type === "bytes") out.base64(item.bytes());
  else if (type === "double") out.double(item.double());
  else if (type === "bool") out.raw(String(item.int64() !== 0n));
  else if (type === "int64") out.raw(`"${item.int64()}"`);
  else if (type === "fixed64") out.raw(`"${item.fixed64()}"`);
  else if (type === "fixed32") out.raw(String(item.fixed32()));
  else out.raw(String(type === "uint32" ? item.int32() >>> 0 : item.int32()));
}
