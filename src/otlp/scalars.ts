import type { Message } from "./messages.ts";
import { printValue } from "./value-json.ts";
import { Fields } from "./wire.ts";

/** The attribute values in a validated message that its bytes do not spell out, a line each. */
export function scalarsAsText(data: Buffer, message: Message): string {
  return linesIn(new Fields(data), message);
}

function linesIn(fields: Fields, message: Message): string {
  let lines = "";
  while (fields.next()) {
    const type = message.byNumber[fields.number]?.type;
    if (typeof type === "object") lines += linesIn(fields.message(), type);
    else if (type === "int64") lines += `${fields.int64()}\n`;
    else if (type === "double") lines += `${printValue(fields.double())}\n`;
    else if (type === "bool") lines += `${fields.int64() !== 0n}\n`;
  }
  return lines;
}
