import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

/** Miniflare names the files after these, so a change would hide what is stored. */
export const DATABASE_ID = "spanloft";
export const BUCKET_NAME = "spanloft-archive";

/** Where things are in a data folder. Below `database` and `archive`, the names are Miniflare's. */
export class Layout {
  constructor(readonly dataDir: string) {}

  get lockFile(): string {
    return join(this.dataDir, "server.lock");
  }

  get databaseDir(): string {
    return join(this.dataDir, "database");
  }

  get archiveDir(): string {
    return join(this.dataDir, "archive");
  }

  /** Holds a file for each object in the bucket, under a random name. */
  get blobsDir(): string {
    return join(this.archiveDir, BUCKET_NAME, "blobs");
  }

  databaseFiles(): string[] {
    return sqliteFilesIn(join(this.databaseDir, "miniflare-D1DatabaseObject"));
  }

  /** The SQLite file that gives each object's key and blob. There is none until the bucket is used. */
  bucketIndexFiles(): string[] {
    return sqliteFilesIn(join(this.archiveDir, "miniflare-R2BucketObject"));
  }
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

function sqliteFilesIn(folder: string): string[] {
  return namesIn(folder)
    .filter((name) => /^[0-9a-f]{64}\.sqlite$/.test(name))
    .map((name) => join(folder, name));
}
