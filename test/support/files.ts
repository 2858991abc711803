import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./launch.ts";

export function folderOf(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** As the Collector's file exporter writes a protobuf message. */
export function withLength(message) {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(message.length);
  return Buffer.concat([length, message]);
}
