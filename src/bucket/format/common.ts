import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import type { StoredFile } from "../../model/stored-object.ts";
import type { Texts } from "../../model/text.ts";

// The JSON objects in the bucket, which docs/archive-format.md specifies. Each name is spelled out
// in this folder, apart from the schema and the API, because a released format must not change when
// they do.

export const FORMAT_VERSION = 1;
export const PACK_EXTENSION = ".otlp";
export const RECORD_EXTENSION = ".json";

/** An object of texts. `z.record` is not used, because it would drop a key named `__proto__`. */
export const texts = z.custom<Texts>((input) => typeof input === "object" && input !== null);

export const record = z.object({
  version: z.literal(FORMAT_VERSION),
  /** The record's edit count. Of two versions, the one with the higher count is the later. */
  changes: z.int(),
});

export const fileEntry = z.object({
  name: z.string(),
  path: z.string(),
  size: z.int(),
  archive: z.string().optional(),
});
export type FileEntry = z.output<typeof fileEntry>;

/**
 * Gives a new version a random path, so that no retry or restored database writes to a key twice.
 */
export function versionPath(family: string, extension: string): string {
  return `${family}.${crypto.randomUUID().slice(-12)}${extension}`;
}

/** The versions of one thing have the same path up to the first dot, which is their family. */
export function familyOf(path: string): string {
  return path.split(".", 1)[0] as string;
}

export function encodeJson(value: object): Buffer {
  return Buffer.from(JSON.stringify(value));
}

/**
 * Says that this version cannot read an object. A restore leaves such an object out of the ledger,
 * so it is never deleted.
 */
export class Unreadable extends Fault {
  constructor(path: string, why: string) {
    super("invalid", `${path} ${why}.`);
  }
}

export function decodeJson<T>(path: string, bytes: Buffer, shape: z.ZodType<T>): T {
  try {
    return shape.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new Unreadable(path, `is damaged, or not of format version ${FORMAT_VERSION}`);
  }
}

/** `archiveUrl` is the archive of the record that lists the file. Only another archive is named. */
export function toFileEntry(file: StoredFile, archiveUrl: string): FileEntry {
  const { name, path, size } = file;
  return {
    name,
    path,
    size,
    archive: file.archiveUrl === archiveUrl ? undefined : file.archiveUrl,
  };
}
