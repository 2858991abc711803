import type { Database } from "./database.ts";
import { commitUploads, type Upload, WENT_LIVE } from "./objects.ts";

// A record is a JSON object in the bucket that mirrors rows of D1: a pack's manifest, an
// experiment, a run or the prices. Each write to such rows must raise its record's `changes`.

export const CATALOG = {
  experiments: "catalog/experiments/",
  runs: "catalog/runs/",
  prices: "catalog/prices",
} as const;

type Values = (string | number | null)[];

/** SQL that marks the records that a query lists as changed. */
export function touchSql(families: string): string {
  return `INSERT INTO records (family) SELECT * FROM (${families}) WHERE true
    ON CONFLICT DO UPDATE SET changes = changes + 1`;
}

export function touchRecord(db: Database, family: string): D1PreparedStatement {
  return db.statement(touchSql("SELECT ?1"), family);
}

/** SQL that lists the families of the packs that hold the traces `t` which match `where`. */
export function familiesOfTraces(where: string): string {
  return `SELECT DISTINCT p.family FROM traces t CROSS JOIN json_each(t.ranges) r
    CROSS JOIN packs p ON p.id = r.value ->> 0 WHERE ${where}`;
}

/** SQL for a batch that edits the traces `t` which match `where`. */
export function touchTracesSql(where: string): string[] {
  // Only a manifest that exists, or is being made, can fall behind. That saves most edits a row.
  const mayBeRecorded = `(t.ranges <> '[]' OR EXISTS (
    SELECT 1 FROM objects WHERE state <> 'live' AND kind = 'record'))`;
  return [
    `UPDATE traces AS t SET edits = edits + 1 WHERE ${where} AND ${mayBeRecorded}`,
    touchSql(familiesOfTraces(where)),
  ];
}

export function touchTraces(db: Database, where: string, ...values: Values): D1PreparedStatement[] {
  return touchTracesSql(`${where} AND ${db.reaches("t.experiment_id")}`).map((sql) =>
    db.statement(sql, ...values),
  );
}

/** For rows that `jsonBatches` made, each of which starts with a trace's ID. */
export function touchTracesOfRows(db: Database, rows: string): D1PreparedStatement[] {
  return touchTraces(db, "t.trace_id IN (SELECT unhex(value ->> 0) FROM json_each(?1))", rows);
}

export function touchTrace(db: Database, traceId: string): D1PreparedStatement[] {
  return touchTraces(db, "t.trace_id = unhex(?1)", traceId);
}

export interface Unsaved {
  family: string;
  /** A manifest stays beside its pack. Null for the others. */
  archiveUrl: string | null;
}

/** Spelled as in the index `records_unsaved`, or SQLite would not use it. */
export const IS_UNSAVED = "changes > saved";

/** In no fixed order, so that one which always fails cannot keep the others waiting. */
export function listUnsaved(db: Database, limit: number): Promise<Unsaved[]> {
  return db.all(
    db.statement(
      `SELECT family, (SELECT archive_url FROM objects
         WHERE family = records.family AND kind = 'pack' AND state = 'live') AS archiveUrl
       FROM records WHERE ${IS_UNSAVED} ORDER BY random() LIMIT ?1`,
      limit,
    ),
  );
}

/** Read this before the rows that the record mirrors. Undefined if there is nothing to save. */
export async function unsavedChanges(db: Database, family: string): Promise<number | undefined> {
  const sql = `SELECT changes FROM records WHERE family = ?1 AND ${IS_UNSAVED}`;
  return (await db.all<{ changes: number }>(db.statement(sql, family)))[0]?.changes;
}

export interface Version {
  family: string;
  changes: number;
}

/** False, and the uploads are condemned, if a later version is saved already or `guard` fails. */
export function commitRecord(
  db: Database,
  uploads: Upload[],
  data: Version,
  { guard = "true", effects = [] }: { guard?: string; effects?: string[] } = {},
): Promise<boolean> {
  const isNewer = "family = ?2 ->> 'family' AND saved < ?2 ->> 'changes'";
  return commitUploads(db, uploads, {
    data,
    guard: `${guard} AND EXISTS (SELECT 1 FROM records WHERE ${isNewer})`,
    effects: [
      `UPDATE records SET saved = ?2 ->> 'changes' WHERE ${isNewer} AND ${WENT_LIVE}`,
      ...effects,
    ],
  });
}

/** Statements that remove the records which a query lists, and leave their objects to the sweep. */
export function dropRecords(
  db: Database,
  families: string,
  ...values: Values
): D1PreparedStatement[] {
  return [
    `UPDATE objects SET state = 'condemned' WHERE family IN (${families})`,
    `DELETE FROM records WHERE family IN (${families})`,
  ].map((sql) => db.statement(sql, ...values));
}

/** For a record that a restore found. One that is not `isCurrent` is written again. */
export function adoptRecord(
  db: Database,
  { family, changes }: Version,
  isCurrent: boolean,
): D1PreparedStatement {
  return db.statement(
    "INSERT OR REPLACE INTO records (family, saved, changes) VALUES (?1, ?2, ?3)",
    family,
    changes,
    changes + (isCurrent ? 0 : 1),
  );
}

/** The version of a record that this database has saved. Undefined if it has no such record. */
export async function savedChanges(db: Database, family: string): Promise<number | undefined> {
  const sql = "SELECT saved AS changes FROM records WHERE family = ?1";
  return (await db.all<{ changes: number }>(db.statement(sql, family)))[0]?.changes;
}
