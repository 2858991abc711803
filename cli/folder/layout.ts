import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** Miniflare derives its file names from these two. Changing either would hide the stored data. */
export const DATABASE_ID = "spanloft";
export const BUCKET_NAME = "spanloft-archive";

/** The paths in a data folder. Miniflare chooses the names inside `database` and `archive`. */
export function layoutOf(dataDir: string) {
  const databaseDir = join(dataDir, "database");
  const archiveDir = join(dataDir, "archive");
  return {
    dataDir,
    databaseDir,
    archiveDir,
    lockFile: join(dataDir, "server.lock"),
    /** Miniflare keeps each object of the bucket here, as a file (a "blob") with a random name. */
    blobsDir: join(archiveDir, BUCKET_NAME, "blobs"),
    databaseFiles: () => sqliteFilesIn(join(databaseDir, "miniflare-D1DatabaseObject")),
    /** The SQLite file that maps each object's key to its blob. An unused bucket has none. */
    bucketIndexFiles: () => sqliteFilesIn(join(archiveDir, "miniflare-R2BucketObject")),
  };
}

export type Layout = ReturnType<typeof layoutOf>;

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

function sqliteFilesIn(folder: string): string[] {
  return namesIn(folder)
    .filter((name) => /^[0-9a-f]{64}\.sqlite$/.test(name))
    .map((name) => join(folder, name));
}
