import { BOUND_LIST } from "./columns.ts";
import type { Database } from "./database.ts";
import type { ObjectLocation } from "./objects.ts";
import { IS_UNSAVED } from "./records.ts";

// A tombstone tells a restore to pass over some traces in some packs. It names the packs, so that
// a trace which is sent again after its deletion is not passed over too.

export const TOMBSTONES = "deleted/";

export interface Tombstone extends ObjectLocation {
  /** JSON arrays. */
  traceIds: string;
  families: string;
}

const SELECT = `SELECT path, archive_url AS archiveUrl, trace_ids AS traceIds, families FROM tombstones`;

/** `holders` lists the `family` and `archive_url` of the packs. Each archive gets a tombstone. */
export function insertTombstonesSql(traceIds: string, holders: string, nowMs: string): string {
  return `
    INSERT INTO tombstones (path, archive_url, families, trace_ids, state, created_ms)
    SELECT '${TOMBSTONES}' || lower(hex(randomblob(16))) || '.json', archive_url,
      json_group_array(family), (SELECT json_group_array(value) FROM (${traceIds})), 'unsaved', ${nowMs}
    FROM (${holders}) GROUP BY archive_url`;
}

export function listUnsavedTombstones(db: Database, limit: number): Promise<Tombstone[]> {
  return db.all(db.statement(`${SELECT} WHERE state = 'unsaved' LIMIT ?1`, limit));
}

/**
 * Those whose packs have all been written again, with the earlier objects gone. Each is listed once
 * more when it is old, since a slow request may have saved it after it was removed.
 */
export function listSpentTombstones(
  db: Database,
  oldBeforeMs: number,
  limit: number,
): Promise<Tombstone[]> {
  return db.all(
    db.statement(
      `${SELECT} WHERE (state <> 'removed' OR created_ms < ?2) AND NOT EXISTS (
         SELECT 1 FROM json_each(families) pack
         WHERE EXISTS (SELECT 1 FROM records WHERE family = pack.value AND ${IS_UNSAVED})
           OR EXISTS (SELECT 1 FROM objects WHERE family = pack.value AND state <> 'live'))
       LIMIT ?1`,
      limit,
      oldBeforeMs,
    ),
  );
}

const LISTED = `path IN ${BOUND_LIST}`;
const pathsOf = (tombstones: Tombstone[]): string =>
  JSON.stringify(tombstones.map(({ path }) => path));

export async function markTombstonesSaved(db: Database, saved: Tombstone[]): Promise<void> {
  if (saved.length === 0) return;
  await db.all(
    db.statement(`UPDATE tombstones SET state = 'saved' WHERE ${LISTED}`, pathsOf(saved)),
  );
}

export async function markTombstonesRemoved(
  db: Database,
  removed: Tombstone[],
  oldBeforeMs: number,
): Promise<void> {
  if (removed.length === 0) return;
  await db.batch([
    db.statement(
      `DELETE FROM tombstones WHERE ${LISTED} AND created_ms < ?2`,
      pathsOf(removed),
      oldBeforeMs,
    ),
    db.statement(`UPDATE tombstones SET state = 'removed' WHERE ${LISTED}`, pathsOf(removed)),
  ]);
}

export async function adoptTombstone(db: Database, found: Tombstone): Promise<void> {
  await db.all(
    db.statement(
      `INSERT OR IGNORE INTO tombstones (path, archive_url, trace_ids, families, state, created_ms)
       VALUES (?1, ?2, ?3, ?4, 'saved', 0)`,
      found.path,
      found.archiveUrl,
      found.traceIds,
      found.families,
    ),
  );
}

export async function listBuried(db: Database, family: string): Promise<Set<string>> {
  const rows = await db.all<Pick<Tombstone, "traceIds">>(
    db.statement(`${SELECT} WHERE ?1 IN (SELECT value FROM json_each(families))`, family),
  );
  return new Set(rows.flatMap(({ traceIds }) => JSON.parse(traceIds)));
}
