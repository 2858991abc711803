import type { Database, Row } from "./database.ts";
import type { ObjectLocation } from "./objects.ts";
import { touchSql } from "./records.ts";
import type { Damage } from "./schema.ts";

// What is known to be wrong with the live objects in the bucket.

export interface LiveObject extends ObjectLocation {
  objectId: number;
  size: number;
  damage: Damage | null;
}

/** A select list over the objects `o`, for `asLiveObject`. */
export const LIVE_OBJECT =
  "o.id AS objectId, o.archive_url AS archiveUrl, o.path, o.size, o.damage";

export function asLiveObject<T extends LiveObject>(row: Row): T {
  return { ...row, damage: JSON.parse(row.damage as string) } as T;
}

/** False if the object is no longer live: a pass has replaced it, and so it is no loss. */
export async function noteDamage(db: Database, objectId: number, damage: Damage): Promise<boolean> {
  const sql = "UPDATE objects SET damage = ?2 WHERE id = ?1 AND state = 'live' RETURNING 1";
  return (await db.all(db.statement(sql, objectId, JSON.stringify(damage)))).length > 0;
}

export async function noteMended(db: Database, objectId: number): Promise<void> {
  await db.batch([
    // Traces that were deleted meanwhile are yet to be cut out of a pack.
    db.statement(touchSql("SELECT family FROM objects WHERE id = ?1 AND kind = 'pack'"), objectId),
    db.statement("UPDATE objects SET damage = NULL WHERE id = ?1", objectId),
  ]);
}

/** A manifest or a catalog entry only mirrors D1, so a damaged one is simply written again. */
export async function renewDamagedRecords(db: Database): Promise<void> {
  const renewable = `SELECT family FROM objects o
    WHERE damage IS NOT NULL AND kind = 'record' AND state = 'live' AND NOT EXISTS (
      SELECT 1 FROM objects WHERE family = o.family AND kind = 'pack' AND state = 'live' AND damage IS NOT NULL)`;
  await db.all(db.statement(touchSql(renewable)));
}

const DAMAGED = "objects o WHERE damage IS NOT NULL AND state = 'live'";

/** Some of the objects that are known to be damaged, and the next ones after `afterId` that are not. */
export async function listToCheck(
  db: Database,
  { archiveUrl, afterId, limit }: { archiveUrl: string; afterId: number; limit: number },
): Promise<{ damaged: LiveObject[]; next: LiveObject[] }> {
  const [damaged, next] = await db.batch([
    db.statement(`SELECT ${LIVE_OBJECT} FROM ${DAMAGED} ORDER BY random() LIMIT ?1`, limit),
    db.statement(
      `SELECT ${LIVE_OBJECT} FROM objects o
       WHERE id > ?2 AND archive_url = ?3 AND state = 'live' AND damage IS NULL ORDER BY id LIMIT ?1`,
      limit,
      afterId,
      archiveUrl,
    ),
  ]);
  return { damaged: damaged.map(asLiveObject), next: next.map(asLiveObject) };
}

/** How many objects are known to be damaged, and the first few, packs before the rest. */
export async function listDamaged(
  db: Database,
  limit: number,
): Promise<{ count: number; first: LiveObject[] }> {
  const rows = await db.all(
    db.statement(
      `SELECT ${LIVE_OBJECT}, count(*) OVER () AS count FROM ${DAMAGED} ORDER BY kind <> 'pack', +id LIMIT ?1`,
      limit,
    ),
  );
  return { count: (rows[0]?.count as number | undefined) ?? 0, first: rows.map(asLiveObject) };
}
