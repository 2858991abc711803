import { BOUND_LIST } from "./columns.ts";
import type { Database } from "./database.ts";
import { objects } from "./schema.ts";

// An object's row is `pending` before its upload, then `live` or `condemned`. Only an object that
// is condemned is ever deleted, and it never becomes live again.

type StoredObject = typeof objects.$inferSelect;
export type ObjectLocation = Pick<StoredObject, "id" | "archiveUrl" | "path">;

export async function beginObject(
  db: Database,
  object: Omit<StoredObject, "id" | "state">,
): Promise<number> {
  const [row] = await db.orm((orm) =>
    orm
      .insert(objects)
      .values({ ...object, state: "pending" })
      .returning({ id: objects.id }),
  );
  return row?.id as number;
}

/** Condemns the uploads of requests and passes that died, and gives some of all the condemned. */
export async function condemnAbandoned(
  db: Database,
  createdBeforeMs: number,
  limit: number,
): Promise<(ObjectLocation & Pick<StoredObject, "kind">)[]> {
  // `state <> 'live'` lets SQLite use the index `objects_unsettled`.
  const [, condemned] = await db.batch([
    db.statement(
      `UPDATE objects SET state = 'condemned'
       WHERE state <> 'live' AND state = 'pending' AND created_ms < ?1`,
      createdBeforeMs,
    ),
    db.statement(
      `SELECT id, kind, archive_url AS archiveUrl, path FROM objects
       WHERE state <> 'live' AND state = 'condemned' ORDER BY created_ms LIMIT ?1`,
      limit,
    ),
  ]);
  return condemned as StoredObject[];
}

export async function forgetObjects(db: Database, deleted: ObjectLocation[]): Promise<void> {
  if (deleted.length === 0) return;
  const ids = JSON.stringify(deleted.map(({ id }) => id));
  await db.all(db.statement(`DELETE FROM objects WHERE id IN ${BOUND_LIST}`, ids));
}
