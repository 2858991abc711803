import { and, eq, type SQL, sql } from "drizzle-orm";
import type { Damage, LiveObject } from "../../model/stored-object.ts";
import { list } from "../sql/bound.ts";
import type { Database } from "../sql/database.ts";
import { type Decoded, decoded, orm, type Row } from "../sql/steps.ts";
import { IS_UNSAVED, touchRecords } from "./records.ts";
import { objects } from "./tables.ts";

// What is known to be wrong with the live objects in the bucket.

/** A select list over the objects `o`, whose rows `asLiveObjects` reads. */
export const LIVE_OBJECT = sql`o.id AS objectId, o.archive_url AS archiveUrl, o.path, o.size, o.damage`;

export function asLiveObjects<Extra = unknown>(rows: Row[]): (LiveObject & Extra)[] {
  return rows.map(
    (row) => ({ ...row, damage: JSON.parse(row.damage as string) }) as LiveObject & Extra,
  );
}

function selectLive<Extra>(rest: SQL, extra = sql``): Decoded<(LiveObject & Extra)[]> {
  return decoded(
    sql`SELECT ${extra} ${LIVE_OBJECT} FROM objects o WHERE state = 'live' AND ${rest}`,
    asLiveObjects<Extra>,
  );
}

export async function loadLiveObjects(
  db: Database,
  families: string[],
): Promise<(LiveObject & { family: string })[]> {
  if (families.length === 0) return [];
  return db.query(
    "objects.loadLive",
    selectLive<{ family: string }>(sql`family IN ${list(families)}`, sql`family,`),
  );
}

/**
 * Notes damage to an object. Gives false if the object is no longer live, which means that it has
 * been replaced or deleted, and that nothing is lost.
 */
export async function noteDamage(db: Database, objectId: number, damage: Damage): Promise<boolean> {
  const isLive = and(eq(objects.id, objectId), eq(objects.state, "live"));
  const note = orm.update(objects).set({ damage }).where(isLive).returning({ id: objects.id });
  return (await db.repeatable().query("damage.note", note)).length > 0;
}

export async function noteMended(db: Database, objectId: number): Promise<void> {
  await db.transact("damage.clear", {
    // Traces that were deleted while a pack was damaged must still be cut out of it.
    touch: touchRecords(sql`SELECT family FROM objects WHERE id = ${objectId} AND kind = 'pack'`),
    clear: orm.update(objects).set({ damage: null }).where(eq(objects.id, objectId)),
  });
}

/** A record only mirrors D1, so a damaged one is written again, unless its pack is damaged too. */
export async function renewDamagedRecords(db: Database): Promise<void> {
  const renewable = sql`SELECT family FROM objects o
    WHERE damage IS NOT NULL AND kind = 'record' AND state = 'live' AND NOT EXISTS (
      SELECT 1 FROM objects WHERE family = o.family AND kind = 'pack' AND state = 'live' AND damage IS NOT NULL)`;
  await db.query("damage.renew", touchRecords(renewable));
}

/** Some of the objects that are known to be damaged, and the next sound ones after `afterId`. */
export function listToCheck(
  db: Database,
  { archiveUrl, afterId, limit }: { archiveUrl: string; afterId: number; limit: number },
): Promise<{ damaged: LiveObject[]; next: LiveObject[] }> {
  return db.transact("damage.listToCheck", {
    damaged: selectLive(sql`damage IS NOT NULL ORDER BY random() LIMIT ${limit}`),
    next: selectLive(
      sql`damage IS NULL AND id > ${afterId} AND archive_url = ${archiveUrl} ORDER BY id LIMIT ${limit}`,
    ),
  });
}

export interface LedgerSummary {
  unsavedRecords: number;
  archives: { url: string; bytes: number; packs: number }[];
  /** The first few damaged objects, packs first. `count` is the total number of damaged objects. */
  damaged: (LiveObject & { count: number })[];
}

export async function summarizeLedger(db: Database, damagedLimit: number): Promise<LedgerSummary> {
  const { unsaved, ...rest } = await db.transact("ledger.summarize", {
    unsaved: sql<{ count: number }>`SELECT count(*) AS count FROM records WHERE ${IS_UNSAVED}`,
    archives: sql<LedgerSummary["archives"][number]>`
      SELECT archive_url AS url, sum(size) AS bytes, sum(kind = 'pack') AS packs
      FROM objects WHERE state = 'live' GROUP BY archive_url`,
    damaged: selectLive<{ count: number }>(
      sql`damage IS NOT NULL ORDER BY kind <> 'pack', +id LIMIT ${damagedLimit}`,
      sql`count(*) OVER () AS count,`,
    ),
  });
  return { ...rest, unsavedRecords: unsaved[0]?.count as number };
}
