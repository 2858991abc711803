import { BOUND_LIST, BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { asLiveObject, LIVE_OBJECT, type LiveObject } from "./damage.ts";
import type { Database } from "./database.ts";
import { objects } from "./schema.ts";

// An object's row is `pending` before its upload, then `live` or `condemned`. Only an object that
// is condemned is ever deleted, and it never becomes live again. Objects are written once: a new
// version is another object of the same family, and takes the place of the live one of its kind.

type StoredObject = typeof objects.$inferSelect;
export type ObjectLocation = Pick<StoredObject, "archiveUrl" | "path">;
export type NewObject = ObjectLocation & Pick<StoredObject, "kind" | "family">;
export type Upload = Pick<StoredObject, "id" | "size">;

export interface Condemned extends ObjectLocation {
  id: number;
  family: string;
  /** Whether its upload can no longer be under way. */
  isFinal: number;
  /** Whether whoever began the upload has said how it ended. */
  isSettled: number;
  kind: StoredObject["kind"];
}

export async function beginUpload(db: Database, object: NewObject, nowMs: number): Promise<number> {
  const [row] = await db.orm((orm) =>
    orm
      .insert(objects)
      .values({ ...object, state: "pending", size: 0, createdMs: nowMs })
      .returning({ id: objects.id }),
  );
  return row?.id as number;
}

/** Begins the pack of a manifest, unless a deletion has condemned that since the traces were read. */
export async function beginPack(
  db: Database,
  manifestId: number,
  path: string,
): Promise<number | undefined> {
  const [row] = await db.all<{ id: number }>(
    db.statement(
      `INSERT INTO objects (kind, path, family, state, archive_url, size, created_ms)
       SELECT 'pack', ?2, family, state, archive_url, 0, created_ms FROM objects
       WHERE id = ?1 AND state = 'pending' RETURNING id`,
      manifestId,
      path,
    ),
  );
  return row?.id;
}

const UPLOADS = "(SELECT value ->> 'id' FROM json_each(?1))";

/** A guard that matches no row does not abort a batch, so each effect must carry this. */
export const WENT_LIVE = `(?2 IS NOT NULL AND EXISTS (
  SELECT 1 FROM objects WHERE id = ?1 ->> '$[0].id' AND state = 'live'))`;

/**
 * In one transaction: makes the uploads live if `guard` holds and none was condemned meanwhile,
 * else condemns them all; then runs `effects`. The SQL has `data` as JSON in `?2`.
 */
export async function commitUploads(
  db: Database,
  uploads: Upload[],
  { guard, effects = [], data = {} }: { guard: string; effects?: string[]; data?: object },
): Promise<boolean> {
  const settle = `
    UPDATE objects SET is_settled = true,
      size = (SELECT value ->> 'size' FROM json_each(?1) WHERE value ->> 'id' = objects.id),
      state = iif((SELECT count(*) = json_array_length(?1) AND ${guard}
        FROM objects WHERE id IN ${UPLOADS} AND state = 'pending'), 'live', 'condemned')
    WHERE id IN ${UPLOADS} AND ?2 IS NOT NULL RETURNING state`;
  const condemnReplaced = `
    UPDATE objects SET state = 'condemned'
    WHERE (family, kind) IN (SELECT family, kind FROM objects WHERE id IN ${UPLOADS})
      AND state = 'live' AND id NOT IN ${UPLOADS} AND ${WENT_LIVE}`;
  const values = [JSON.stringify(uploads), JSON.stringify(data)];
  const [settled] = await db.batch(
    [settle, condemnReplaced, ...effects].map((sql) => db.statement(sql, ...values)),
  );
  return settled?.[0]?.state === "live";
}

export async function cancelUpload(db: Database, id: number): Promise<void> {
  await commitUploads(db, [{ id, size: 0 }], { guard: "false" });
}

const adoptedColumns = new Columns(objects, [
  "path",
  "archiveUrl",
  "kind",
  "family",
  "state",
  "size",
]);

export type Adopted = NewObject & Pick<StoredObject, "state" | "size">;

/** Takes over objects that an earlier database wrote. Safe to repeat. */
export function adoptObjects(db: Database, found: Adopted[], nowMs: number): D1PreparedStatement[] {
  const same = "family = j.value ->> 3 AND kind = j.value ->> 2";
  return jsonBatches(found.map((object) => adoptedColumns.encode(object))).flatMap((rows) => [
    db.statement(
      `UPDATE objects SET state = 'condemned' FROM ${BOUND_ROWS} j
       WHERE ${same} AND state = 'live' AND j.value ->> 4 = 'live' AND path <> j.value ->> 0`,
      rows,
    ),
    db.statement(
      `INSERT INTO objects (is_settled, created_ms, ${adoptedColumns.names()})
       SELECT true, ?2, ${adoptedColumns.fromJson("j.value")} FROM ${BOUND_ROWS} j
       WHERE NOT EXISTS (SELECT 1 FROM objects WHERE ${same} AND path = j.value ->> 0)`,
      rows,
      nowMs,
    ),
  ]);
}

/** Condemns the uploads of requests and passes that died, and gives some of all the condemned. */
export async function condemnAbandoned(
  db: Database,
  createdBeforeMs: number,
  limit: number,
): Promise<Condemned[]> {
  // `state <> 'live'` lets SQLite use the index `objects_unsettled`. A manifest goes before its pack.
  const [, condemned] = await db.batch([
    db.statement(
      `UPDATE objects SET state = 'condemned'
       WHERE state <> 'live' AND state = 'pending' AND created_ms < ?1`,
      createdBeforeMs,
    ),
    db.statement(
      `SELECT id, family, kind, archive_url AS archiveUrl, path, is_settled AS isSettled,
         is_settled OR created_ms < ?1 AS isFinal
       FROM objects WHERE state <> 'live' AND state = 'condemned'
       ORDER BY isFinal DESC, kind DESC, id LIMIT ?2`,
      createdBeforeMs,
      limit,
    ),
  ]);
  return condemned as unknown as Condemned[];
}

export async function loadLiveObjects(
  db: Database,
  families: string[],
): Promise<(LiveObject & { family: string })[]> {
  if (families.length === 0) return [];
  const sql = `SELECT family, ${LIVE_OBJECT} FROM objects o WHERE family IN ${BOUND_LIST} AND state = 'live'`;
  return (await db.all(db.statement(sql, JSON.stringify(families)))).map(
    asLiveObject<LiveObject & { family: string }>,
  );
}

export async function forgetObjects(db: Database, ids: number[]): Promise<void> {
  if (ids.length === 0) return;
  await db.all(db.statement(`DELETE FROM objects WHERE id IN ${BOUND_LIST}`, JSON.stringify(ids)));
}

/** The newest and the oldest live objects in an archive. */
export async function sampleObjects(
  db: Database,
  archiveUrl: string,
  count: number,
): Promise<string[]> {
  const ends = await db.batch(
    ["ASC", "DESC"].map((direction) =>
      db.statement(
        `SELECT path FROM objects WHERE archive_url = ?1 AND state = 'live' AND size > 0
         ORDER BY id ${direction} LIMIT ?2`,
        archiveUrl,
        count,
      ),
    ),
  );
  return [...new Set(ends.flat().map(({ path }) => path as string))];
}

/** Records that all objects of one archive are now in another. Gives how many there are. */
export async function relocateObjects(db: Database, from: string, to: string): Promise<number> {
  const [, [moved]] = await db.batch([
    db.statement("UPDATE objects SET archive_url = ?2 WHERE archive_url = ?1", from, to),
    db.statement("SELECT changes() AS count"),
    // One made since the copy is not in the new archive yet.
    db.statement(
      "UPDATE tombstones SET archive_url = ?2, state = 'unsaved' WHERE archive_url = ?1",
      from,
      to,
    ),
  ]);
  return moved?.count as number;
}
