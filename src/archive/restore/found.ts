import type { z } from "zod";
import type { FileEntry } from "../../bucket/format/common.ts";
import { decodeJson, RECORD_EXTENSION, Unreadable } from "../../bucket/format/common.ts";
import { fileFamily } from "../../model/stored-object.ts";
import type { Adopted } from "../../store/ledger/objects.ts";
import type { Storage } from "../../store/storage.ts";
import type { Budget } from "../budget.ts";
import type { Progress } from "./progress.ts";

/** The objects of one family in the archive that is being restored. */
export interface Found extends Storage {
  family: string;
  paths: string[];
  progress: Progress;
  budget: Budget;
  complain(problem: Unreadable): void;
}

export interface Read<T> {
  path: string;
  size: number;
  body: T;
}

/** The family's JSON objects that can be read. A pass that died may have left several. */
export async function readVersions<T>(found: Found, shape: z.ZodType<T>): Promise<Read<T>[]> {
  const versions: Read<T>[] = [];
  for (const path of found.paths.filter((each) => each.endsWith(RECORD_EXTENSION))) {
    const bytes = await found.archive.get({ archiveUrl: found.progress.from, path });
    found.budget.spend(bytes?.length ?? 0);
    try {
      if (bytes) versions.push({ path, size: bytes.length, body: decodeJson(path, bytes, shape) });
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      found.complain(error);
    }
  }
  return versions;
}

export function latestFirst<T extends { changes: number }>(versions: Read<T>[]): Read<T>[] {
  return versions.toSorted((a, b) => b.body.changes - a.body.changes);
}

/**
 * Gives the ledger's rows for these versions. The one in use is live, and the rest are condemned.
 */
export function asAdopted(
  { family, progress }: Found,
  kind: Adopted["kind"],
  versions: { path: string; size: number }[],
  inUse: string,
): Adopted[] {
  return versions.map(({ path, size }) => ({
    kind,
    family,
    archiveUrl: progress.from,
    path,
    size,
    state: path === inUse ? "live" : "condemned",
  }));
}

export function fromFileEntry(entry: FileEntry, owner: string, archiveUrl: string): Adopted {
  const { name, path, size, archive = archiveUrl } = entry;
  return {
    kind: "file",
    family: fileFamily(owner, name),
    state: "live",
    archiveUrl: archive,
    path,
    size,
  };
}
