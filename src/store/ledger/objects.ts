import { eq, inArray, type SQL, sql } from "drizzle-orm";
import type { ObjectLocation } from "../../model/stored-object.ts";
import { boundRows, list } from "../sql/bound.ts";
import { Columns } from "../sql/columns.ts";
import type { Database, Volume } from "../sql/database.ts";
import { abortIf, wasAborted } from "../sql/errors.ts";
import { orm, type Step } from "../sql/steps.ts";
import { objects } from "./tables.ts";

// The ledger lists every object that a database has put in the bucket. An object's row is `pending`
// before its upload, and then `live` or `condemned`. Only a condemned object is ever deleted, and
// it never becomes live again. Objects are written once: a new version is another object of the
// same family, which takes the place of the live one of its kind.

type ObjectRow = typeof objects.$inferSelect;
export type NewObject = ObjectLocation & Pick<ObjectRow, "kind" | "family">;
export type Upload = Pick<ObjectRow, "id" | "size">;

export async function beginUpload(db: Database, object: NewObject, nowMs: number): Promise<number> {
  const row = { ...object, state: "pending", size: 0, createdMs: nowMs } as const;
  const [begun] = await db.query(
    "objects.begin",
    orm.insert(objects).values(row).returning({ id: objects.id }),
  );
  return begun?.id as number;
}

/**
 * Enters the pack of a pending manifest in the ledger, and gives its ID. Gives undefined if a
 * deletion has condemned the manifest meanwhile.
 */
export async function beginPack(
  volume: Volume,
  manifestId: number,
  path: string,
): Promise<number | undefined> {
  const begin = sql<{ id: number }>`
    INSERT INTO objects (kind, path, family, state, archive_url, size, created_ms)
    SELECT 'pack', ${path}, family, state, archive_url, 0, created_ms FROM objects
    WHERE id = ${manifestId} AND state = 'pending' RETURNING id`;
  return (await volume.query("objects.beginPack", begin))[0]?.id;
}

export interface Commit {
  /** What must still be true for the uploads to be of use. */
  condition: SQL;
  /** These run in the transaction that makes the uploads live, and so only if they go live. */
  steps: Record<string, Step>;
}

/**
 * Makes the uploads live, unless the condition fails or one was condemned. Then all are cancelled.
 */
export async function commitUploads(
  db: Database,
  operation: string,
  uploads: Upload[],
  { condition, steps }: Commit,
): Promise<boolean> {
  const ids = uploads.map(({ id }) => id);
  const pending = sql`objects WHERE id IN ${list(ids)} AND state = 'pending'`;
  try {
    await db.transact(operation, {
      check: abortIf(sql`(SELECT count(*) FROM ${pending}) < ${ids.length} OR NOT (${condition})`),
      condemnReplaced: sql`UPDATE objects SET state = 'condemned'
        WHERE (family, kind) IN (SELECT family, kind FROM ${pending}) AND state = 'live'`,
      makeLive: sql`UPDATE objects SET state = 'live', is_settled = true, size = upload.size
        FROM ${boundRows(uploads, "id", "size")} upload WHERE objects.id = upload.id`,
      ...steps,
    });
    return true;
  } catch (error) {
    if (!wasAborted(error)) throw error;
    await cancelUploads(db, ...ids);
    return false;
  }
}

/** Leaves uploads that have ended, or will never start, to the sweep. */
export async function cancelUploads(db: Database, ...ids: number[]): Promise<void> {
  const cancel = sql`UPDATE objects SET state = 'condemned', is_settled = true
    WHERE id IN ${list(ids)} AND state <> 'live'`;
  await db.query("objects.cancel", cancel);
}

export type Adopted = NewObject & Pick<ObjectRow, "state" | "size">;

const adoptedColumns = new Columns(objects, [
  "path",
  "archiveUrl",
  "kind",
  "family",
  "state",
  "size",
]);

/** Takes over objects that an earlier database wrote. It is safe to repeat. */
export function adoptObjects(found: Adopted[]): SQL[] {
  const isSameThing = sql`objects.family = found.family AND objects.kind = found.kind`;
  return adoptedColumns.bind(found).flatMap((rows) => [
    sql`UPDATE objects SET state = 'condemned' FROM ${rows} found
      WHERE ${isSameThing} AND objects.state = 'live' AND found.state = 'live' AND objects.path <> found.path`,
    sql`INSERT INTO objects (is_settled, created_ms, ${adoptedColumns.names()})
      SELECT true, ${Date.now()}, found.* FROM ${rows} found
      WHERE NOT EXISTS (SELECT 1 FROM objects WHERE ${isSameThing} AND objects.path = found.path)`,
  ]);
}

export interface Condemned extends NewObject {
  id: number;
  /** Whether the uploader has committed or cancelled the upload. */
  isSettled: number;
  /** Whether the upload can no longer be under way. */
  isFinal: number;
}

/**
 * Condemns the uploads of requests and passes that died, and lists up to `limit` condemned objects.
 */
export async function condemnAbandoned(
  db: Database,
  createdBeforeMs: number,
  limit: number,
): Promise<Condemned[]> {
  // `state <> 'live'` lets SQLite use the index `objects_unsettled`.
  const { condemned } = await db.transact("objects.condemnAbandoned", {
    condemn: sql`UPDATE objects SET state = 'condemned'
      WHERE state <> 'live' AND state = 'pending' AND created_ms < ${createdBeforeMs}`,
    // The order puts a manifest before its pack, so that none describes a pack that is gone.
    condemned: sql<Condemned>`
      SELECT id, family, kind, archive_url AS archiveUrl, path, is_settled AS isSettled,
        is_settled OR created_ms < ${createdBeforeMs} AS isFinal
      FROM objects WHERE state <> 'live' AND state = 'condemned'
      ORDER BY isFinal DESC, kind DESC, id LIMIT ${limit}`,
  });
  return condemned;
}

export async function forgetObjects(db: Database, ids: number[]): Promise<void> {
  if (ids.length > 0)
    await db.query("objects.forget", orm.delete(objects).where(inArray(objects.id, ids)));
}

/** The paths of the newest and of the oldest live objects in an archive. */
export async function sampleObjects(
  db: Database,
  archiveUrl: string,
  count: number,
): Promise<string[]> {
  const ends = [sql`ASC`, sql`DESC`].map(
    (direction) => sql<{ path: string }>`SELECT path FROM objects
      WHERE archive_url = ${archiveUrl} AND state = 'live' AND size > 0 ORDER BY id ${direction} LIMIT ${count}`,
  );
  return [...new Set((await db.query("objects.sample", ends)).map(({ path }) => path))];
}

/** Records that all objects of one archive are now in another. Gives how many there are. */
export async function relocateObjects(volume: Volume, from: string, to: string): Promise<number> {
  const { moved } = await volume.transact("objects.relocate", {
    objects: orm.update(objects).set({ archiveUrl: to }).where(eq(objects.archiveUrl, from)),
    moved: sql<{ count: number }>`SELECT changes() AS count`,
    // A tombstone that was made since the copy is not in the new archive, so all are saved again.
    tombstones: sql`UPDATE tombstones SET archive_url = ${to}, state = 'unsaved' WHERE archive_url = ${from}`,
  });
  return moved[0]?.count as number;
}
