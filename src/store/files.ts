import { Fault } from "../fault.ts";
import type { Database } from "./database.ts";
import type { ObjectLocation } from "./objects.ts";

/** A trace or a run, in the experiment that it is said to be in. */
export interface Owner {
  experimentId: number;
  /** A trace's ID with its `tr-`, or a run's ID. */
  id: string;
}

export type StoredFile = ObjectLocation & { name: string; size: number };

const OWNER_EXISTS = `(
  EXISTS (SELECT 1 FROM runs WHERE id = ?1 AND experiment_id = ?2) OR
  EXISTS (SELECT 1 FROM traces WHERE trace_id = unhex(substr(?1, 4)) AND experiment_id = ?2))`;

/** The file or folder `?3`, and what is in it. '0' is the character after '/'. */
const AT_OR_UNDER = "(?3 = '' OR name = ?3 OR (name > ?3 || '/' AND name < ?3 || '0'))";

export function ownerNotFound({ experimentId, id }: Owner): Fault {
  return new Fault("notFound", `Experiment ${experimentId} has no trace or run with ID '${id}'.`);
}

/** Statements that drop the files which match `where`, and leave their objects to the next pass. */
export function dropFiles(
  db: Database,
  where: string,
  ...values: (string | number)[]
): D1PreparedStatement[] {
  return [
    `UPDATE objects SET state = 'condemned' WHERE id IN (SELECT object_id FROM files WHERE ${where})`,
    `DELETE FROM files WHERE ${where}`,
  ].map((sql) => db.statement(sql, ...values));
}

/** The file with this name, or those in the folder with this name. */
export async function listFiles(db: Database, owner: Owner, name: string): Promise<StoredFile[]> {
  const [exists, files] = await db.batch([
    db.statement(`SELECT 1 WHERE ${OWNER_EXISTS}`, owner.id, owner.experimentId),
    db.statement(
      `SELECT name, o.id, o.archive_url AS archiveUrl, o.path, o.size
       FROM files CROSS JOIN objects o ON o.id = object_id
       WHERE owner = ?1 AND ${OWNER_EXISTS} AND ${AT_OR_UNDER} ORDER BY name`,
      owner.id,
      owner.experimentId,
      name,
    ),
  ]);
  if (exists.length === 0) throw ownerNotFound(owner);
  return files as unknown as StoredFile[];
}

/** Makes an uploaded object the file with this name, in place of any earlier one. */
export async function commitFile(
  db: Database,
  owner: Owner,
  name: string,
  objectId: number,
): Promise<void> {
  const values = [owner.id, owner.experimentId, name, objectId];
  const isLive = "EXISTS (SELECT 1 FROM objects WHERE id = ?4 AND state = 'live')";
  const [[settled]] = await db.batch([
    db.statement(
      `UPDATE objects SET state = iif(${OWNER_EXISTS}, 'live', 'condemned')
       WHERE id = ?4 AND state = 'pending' RETURNING state`,
      ...values,
    ),
    ...dropFiles(db, `owner = ?1 AND name = ?3 AND ${isLive}`, ...values),
    db.statement(
      `INSERT INTO files (owner, name, object_id) SELECT ?1, ?3, ?4 WHERE ${isLive}`,
      ...values,
    ),
  ]);
  if (settled?.state !== "live") throw ownerNotFound(owner);
}

export async function deleteFiles(db: Database, owner: Owner, name: string): Promise<void> {
  const where = `owner = ?1 AND ${OWNER_EXISTS} AND ${AT_OR_UNDER}`;
  await db.batch(dropFiles(db, where, owner.id, owner.experimentId, name));
}
