import { Fault } from "../fault.ts";
import { BOUND_LIST } from "./columns.ts";
import { asLiveObject, LIVE_OBJECT, type LiveObject } from "./damage.ts";
import type { Database } from "./database.ts";
import { commitUploads, type Upload, WENT_LIVE } from "./objects.ts";
import { CATALOG, touchSql, touchTracesSql } from "./records.ts";

// A file is an object whose family is `<owner's ID>/<name>`.

/** A trace or a run, in the experiment that it is said to be in. */
export interface Owner {
  experimentId: number;
  /** A trace's ID with its `tr-`, or a run's ID. */
  id: string;
}

export type StoredFile = LiveObject & { owner: string; name: string };

// In these, `?2` is the owner as JSON.
const IS_OWNER = "t.experiment_id = ?2 ->> 'experimentId'";
const OWNING_RUN = `FROM runs t WHERE t.id = ?2 ->> 'id' AND ${IS_OWNER}`;
const IS_OWNING_TRACE = `t.trace_id = unhex(substr(?2 ->> 'id', 4)) AND ${IS_OWNER}`;
const OWNER_EXISTS = `(
  EXISTS (SELECT 1 ${OWNING_RUN}) OR EXISTS (SELECT 1 FROM traces t WHERE ${IS_OWNING_TRACE}))`;

function touchOwner(condition: string): string[] {
  return [
    touchSql(`SELECT '${CATALOG.runs}' || t.id ${OWNING_RUN} AND ${condition}`),
    ...touchTracesSql(`${IS_OWNING_TRACE} AND ${condition}`),
  ];
}

/** The live files `o` that are a family or lie under it. '0' is the character after '/'. */
function atOrUnder(family: string): string {
  return `o.family >= ${family} AND o.family < ${family} || '0'
    AND (o.family = ${family} OR o.family > ${family} || '/') AND o.kind = 'file' AND o.state = 'live'`;
}

const FILE_COLUMNS = `substr(o.family, 1, instr(o.family, '/') - 1) AS owner,
  substr(o.family, instr(o.family, '/') + 1) AS name, ${LIVE_OBJECT}`;

export function fileFamily(owner: string, name: string): string {
  return name === "" ? owner : `${owner}/${name}`;
}

export function ownerNotFound({ experimentId, id }: Owner): Fault {
  return new Fault("notFound", `Experiment ${experimentId} has no trace or run with ID '${id}'.`);
}

/** SQL that leaves the files of the owners that a query lists, as `value`, to the sweep. */
export function condemnFilesSql(owners: string): string {
  return `UPDATE objects SET state = 'condemned' WHERE id IN (
    SELECT o.id FROM (${owners}) owner CROSS JOIN objects o ON ${atOrUnder("owner.value")})`;
}

export async function loadFilesOf(db: Database, owners: string[]): Promise<StoredFile[]> {
  const rows = await db.all(
    db.statement(
      `SELECT ${FILE_COLUMNS} FROM ${BOUND_LIST} owner CROSS JOIN objects o ON ${atOrUnder("owner.value")}`,
      JSON.stringify(owners),
    ),
  );
  return rows.map(asLiveObject<StoredFile>);
}

/** The file with this name, or those in the folder with this name. */
export async function listFiles(db: Database, owner: Owner, name: string): Promise<StoredFile[]> {
  const values = [fileFamily(owner.id, name), JSON.stringify(owner)];
  const [exists, files] = await db.batch([
    db.statement(`SELECT 1 WHERE ${OWNER_EXISTS}`, ...values),
    db.statement(
      `SELECT ${FILE_COLUMNS} FROM objects o WHERE ${atOrUnder("?1")} AND ${OWNER_EXISTS} ORDER BY o.family`,
      ...values,
    ),
  ]);
  if (exists.length === 0) throw ownerNotFound(owner);
  return files.map(asLiveObject<StoredFile>);
}

export async function commitFile(db: Database, owner: Owner, upload: Upload): Promise<void> {
  const commit = { data: owner, guard: OWNER_EXISTS, effects: touchOwner(WENT_LIVE) };
  if (!(await commitUploads(db, [upload], commit))) throw ownerNotFound(owner);
}

export async function deleteFiles(db: Database, owner: Owner, name: string): Promise<void> {
  const statements = [
    condemnFilesSql(`SELECT ?1 AS value WHERE ${OWNER_EXISTS}`),
    ...touchOwner("true"),
  ];
  await db.batch(
    statements.map((sql) => db.statement(sql, fileFamily(owner.id, name), JSON.stringify(owner))),
  );
}
