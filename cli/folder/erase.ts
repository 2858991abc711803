// SQLite leaves deleted rows in its free space and its log, and workerd allows neither VACUUM nor
// secure_delete nor a checkpoint. So we write the files afresh while workerd is not running.
import { closeSync, fsyncSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { note } from "../terminal.ts";
import { type Layout, namesIn } from "./layout.ts";
import { quoted, type SqliteFile, withFile } from "./sqlite-file.ts";

/**
 * Triggers put a row in this table in the transaction that deletes something, so that no crash
 * loses the fact. Only a local database has them.
 */
const MARK = "deleted_since_rewrite";

/** The rows that only a deletion of a user's data removes. Archival removes none of them. */
const WATCHED_ROWS = {
  traces: "true",
  assessments: "true",
  labels: "true",
  runs: "true",
  tombstones: "true",
  objects: "old.kind = 'file'",
};

/** A file of this size takes long enough to rewrite that the user should know why they wait. */
const NOTICEABLE_BYTES = 100e6;

/** Leaves no byte of deleted data in the folder. It rewrites nothing if nothing was deleted. */
export function eraseDeleted(layout: Layout): void {
  try {
    erase(layout);
  } catch (error) {
    throw new Error(
      `Deleted data could not be erased from ${layout.dataDir}: ${(error as Error).message}. ` +
        "Nothing is lost, and the next start or stop tries again.",
    );
  }
}

function erase(layout: Layout): void {
  const [databases, indexes] = [layout.databaseFiles(), layout.bucketIndexFiles()];
  for (const path of [...databases, ...indexes]) rmSync(draftOf(path), { force: true });
  for (const path of indexes) removeStrayBlobs(path, layout.blobsDir);

  const marked = databases.filter((path) => withFile(path, mayHoldDeleted));
  if (marked.length > 0) {
    for (const path of [...indexes, ...marked]) rewrite(path);
  }
  for (const path of databases) withFile(path, watchAfresh);
}

/** A database without the table was never watched, so it may hold anything. */
function mayHoldDeleted(file: SqliteFile): boolean {
  return !file.hasTable(MARK) || file.values(`SELECT 1 FROM file.${MARK}`).length > 0;
}

/** The triggers are looked for each time, since a migration that rebuilds a table drops them. */
function watchAfresh(file: SqliteFile): void {
  const triggers = Object.entries(WATCHED_ROWS).map(
    ([table, condition]) => `
      CREATE TRIGGER IF NOT EXISTS file.${MARK}_${table} AFTER DELETE ON ${table}
      WHEN ${condition} AND NOT EXISTS (SELECT 1 FROM ${MARK})
      BEGIN INSERT INTO ${MARK} VALUES (1); END;`,
  );
  file.run(`CREATE TABLE IF NOT EXISTS file.${MARK} (mark); ${triggers.join("")}`);
  file.run(`DELETE FROM file.${MARK}`);
}

/**
 * Miniflare writes a blob before the row that names it, and removes it some time after that row. A
 * stop in between leaves a blob that nothing can reach.
 */
function removeStrayBlobs(indexPath: string, blobsDir: string): void {
  withFile(indexPath, (index) => {
    if (!index.hasTable("_mf_multipart_parts")) return;
    const named = new Set(
      index.values("SELECT blob_id FROM _mf_objects UNION SELECT blob_id FROM _mf_multipart_parts"),
    );
    for (const name of namesIn(blobsDir)) if (!named.has(name)) rmSync(join(blobsDir, name));
  });
}

/** Replaces the file by a copy of its live rows. A crash at any point leaves one of them whole. */
function rewrite(path: string): void {
  if (statSync(path).size > NOTICEABLE_BYTES) note("Erasing deleted data from the data folder.");
  const draft = draftOf(path);
  try {
    withFile(path, (file) => {
      // This empties the log into the file and removes it, so that it is never applied to the copy.
      file.run("PRAGMA file.journal_mode = DELETE");
      file.run(`VACUUM file INTO ${quoted(draft)}`);
    });
    const descriptor = openSync(draft, "r+");
    fsyncSync(descriptor);
    closeSync(descriptor);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}

function draftOf(path: string): string {
  return `${path}.draft`;
}
