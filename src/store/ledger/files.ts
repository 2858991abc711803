import { type SQL, sql } from "drizzle-orm";
import type { StoredFile } from "../../model/stored-object.ts";
import { list } from "../sql/bound.ts";
import type { Database } from "../sql/database.ts";
import { type Decoded, decoded } from "../sql/steps.ts";
import { asLiveObjects, LIVE_OBJECT } from "./damage.ts";

// A file is an object whose family is `<owner's ID>/<name>`.

/**
 * Holds for the live files `o` that have this family or lie under it. '0' is the character after
 * '/'.
 */
function isAtOrUnder(family: SQL): SQL {
  return sql`o.family >= ${family} AND o.family < ${family} || '0'
    AND (o.family = ${family} OR o.family > ${family} || '/') AND o.kind = 'file' AND o.state = 'live'`;
}

/** `folders` is a table of families, in the column `value`. */
function filesIn(folders: SQL): SQL {
  return sql`${folders} folder CROSS JOIN objects o ON ${isAtOrUnder(sql`folder.value`)}`;
}

/** Leaves the files in these folders to the sweep. */
export function condemnFiles(folders: SQL): SQL {
  return sql`UPDATE objects SET state = 'condemned' WHERE id IN (SELECT o.id FROM ${filesIn(folders)})`;
}

export function selectFiles(folders: SQL): Decoded<StoredFile[]> {
  const files = sql`SELECT substr(o.family, 1, instr(o.family, '/') - 1) AS owner,
    substr(o.family, instr(o.family, '/') + 1) AS name, ${LIVE_OBJECT} FROM ${filesIn(folders)} ORDER BY o.family`;
  return decoded(files, asLiveObjects<StoredFile>);
}

export function loadFilesOf(db: Database, owners: string[]): Promise<StoredFile[]> {
  return db.query("files.loadOfOwners", selectFiles(list(owners)));
}
