import { Fault } from "../fault.ts";
import { decompress } from "../store/compression.ts";
import type { PackLocation } from "../store/packs.ts";
import type { Archive } from "./archive.ts";
import type { ByteRange } from "./bucket.ts";
import { PACK_EXTENSION } from "./pack.ts";

export function describePack(pack: PackLocation): string {
  return `${pack.archiveUrl}/${pack.path}${PACK_EXTENSION}`;
}

/** The `TracesData` in a range of a pack, or undefined if the pack is gone. */
export async function readRange(
  archive: Archive,
  pack: PackLocation,
  range: ByteRange,
): Promise<Buffer | undefined> {
  const bucket = await archive.open(pack.archiveUrl);
  const members = await bucket.get(pack.path + PACK_EXTENSION, range);
  try {
    return members && decompress("gzip", members);
  } catch {
    throw new Fault("unavailable", `The archive object ${describePack(pack)} is damaged.`);
  }
}
