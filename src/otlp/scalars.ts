import type { Message } from "./proto.ts";
import { printValue } from "./value-json.ts";
import { Fields } from "./wire.ts";

/**
 * Lists the distinct numbers and booleans among the attribute values of validated messages, one on
 * each line. Protobuf holds them in binary, so a search of the bytes would not find their text.
 */
export function scalarsAsText(messages: Buffer[], type: Message): string {
  const lines = new Set<string>();
  for (const data of messages) addScalars(new Fields(data), type, lines);
  return [...lines].join("\n");
}

function addScalars(fields: Fields, message: Message, lines: Set<string>): void {
  while (fields.next()) {
    const type = message.byNumber[fields.number]?.type;
    if (typeof type === "object") addScalars(fields.message(), type, lines);
    else if (type === "int64") lines.add(String(fields.int64()));
    else if (type === "double") lines.add(printValue(fields.double()));
    else if (type === "bool") lines.add(String(fields.int64() !== 0n));
  }
}
