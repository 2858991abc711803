import { mkdirSync } from "node:fs";
import { layoutOf } from "./layout.ts";
import { SqliteFile } from "./sqlite-file.ts";

/**
 * Creates the data folder if need be, and keeps other servers out of it. Node.js has no file locks,
 * so we borrow SQLite's. The lock file stays behind, and means nothing once its process has ended.
 */
export function lockFolder(dataDir: string): SqliteFile {
  // The folder will hold people's prompts, so only its owner may read it.
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const layout = layoutOf(dataDir);
  let lock: SqliteFile | undefined;
  try {
    lock = new SqliteFile(layout.lockFile);
    // A server of the first release takes no lock file, but its workerd keeps the database open.
    // Locking each database for a moment detects such a server.
    for (const path of layout.databaseFiles()) new SqliteFile(path).close();
    return lock;
  } catch (error) {
    lock?.close();
    throw new Error(
      (error as { code?: string }).code === "SQLITE_BUSY"
        ? `Another server or program is using the data folder ${dataDir}. ` +
            "Stop it and wait for it to end, or choose another folder with --data."
        : `The data folder ${dataDir} cannot be opened: ${(error as Error).message}`,
    );
  }
}
