import { Fault } from "../fault.ts";
import { BOUND_IDS, BOUND_ROWS, ROW_TRACE } from "./columns.ts";
import type { Database } from "./database.ts";

// Assessments and labels name their trace by its ID, so they can be stored before it comes. Such a
// row has in `early_ms` the time from which it expires, in `early_by` the key in whose room it
// waits, and in `early_for` the experiment that this key was limited to.

const TABLES = ["assessments", "labels"] as const;
type Table = (typeof TABLES)[number];

function traceExists(traceId: string, condition = "true"): string {
  return `EXISTS (SELECT 1 FROM traces WHERE trace_id = ${traceId} AND ${condition})`;
}

/** The server makes a key's ID from hex digits, so it is safe in SQL. */
function keyIdSql({ caller }: Database): string {
  return caller.keyId === undefined ? "NULL" : `'${caller.keyId}'`;
}

export const EARLY_COLUMNS = "early_ms, early_by, early_for";

/** SQL for a new row's `EARLY_COLUMNS`. */
export function earlyValues(db: Database, traceId: string, nowMs: string): string {
  const ifEarly = (value: string): string => `iif(${traceExists(traceId)}, NULL, ${value})`;
  return `${ifEarly(nowMs)}, ${ifEarly(keyIdSql(db))}, ${db.confinedTo ?? "NULL"}`;
}

/**
 * SQL for the ID, in hex, under which the key's rows for a trace are kept. To a key for one
 * experiment, another's trace must look like one that has not come. So its rows for that trace wait
 * under a longer ID, which no trace has, until they expire.
 */
export function idAsSeenBy(db: Database, hexId: string): string {
  if (db.confinedTo === undefined) return hexId;
  const isForeign = traceExists(`unhex(${hexId})`, `NOT ${db.reaches("experiment_id")}`);
  return `iif(${isForeign}, (${hexId}) || hex(${db.confinedTo}), ${hexId})`;
}

/** `BOUND_ROWS` for rows that start with a trace's ID, with `idAsSeenBy` in its place. */
export function rowsAsSeenBy(db: Database): string {
  if (db.confinedTo === undefined) return BOUND_ROWS;
  return `(SELECT jsonb_set(sent.value, '$[0]', ${idAsSeenBy(db, "sent.value ->> 0")}) AS value
    FROM json_each(?1) sent LIMIT -1 OFFSET 0)`;
}

/** SQL for whether the key may see and change a stored row. */
export function isReachable(db: Database, row: string): string {
  if (db.confinedTo === undefined) return "true";
  return `coalesce((SELECT experiment_id FROM traces WHERE trace_id = ${row}.trace_id), ${row}.early_for)
    IS ${db.confinedTo}`;
}

/**
 * SQL for whether the bound row `j` would have to wait, and the key has no room for all the rows
 * that would. Each key has a room of its own, so that none can shut out another.
 */
export function lacksRoom(db: Database, table: Table, isNew: string, max: number): string {
  const wouldWait = `(${isNew} AND NOT ${traceExists(ROW_TRACE)})`;
  const waiting = `SELECT count(*) FROM ${table} WHERE early_ms IS NOT NULL AND early_by IS ${keyIdSql(db)}`;
  return `${wouldWait} AND sum(${wouldWait}) OVER () + (${waiting}) > ${max}`;
}

export function foreignTrace(traceId: string): Fault {
  return new Fault("forbidden", `Trace tr-${traceId} is in another experiment.`);
}

export function tooManyEarly(what: string): Fault {
  return new Fault(
    "unavailable",
    `Too many ${what} from this key already wait for their traces. Try again once the trace has been sent.`,
  );
}

/** For the batch that may create these traces: drops what a key for another experiment left. */
export function dropMisplaced(db: Database, traceIds: string[]): D1PreparedStatement[] {
  const ids = JSON.stringify(traceIds);
  // Nearly always nothing waits, and the first condition then spares the lookups.
  return TABLES.map((table) =>
    db.statement(
      `DELETE FROM ${table} WHERE EXISTS (SELECT 1 FROM ${table} WHERE early_ms IS NOT NULL)
       AND trace_id IN ${BOUND_IDS} AND +early_ms IS NOT NULL
       AND early_for <> (SELECT experiment_id FROM traces WHERE trace_id = ${table}.trace_id)`,
      ids,
    ),
  );
}

/** Settles the rows whose trace has come, and drops those that waited too long. */
export async function sweepEarly(db: Database, cameBeforeMs: number): Promise<void> {
  await db.batch(
    TABLES.flatMap((table) => [
      db.statement(
        `UPDATE ${table} SET early_ms = NULL, early_by = NULL
         WHERE early_ms IS NOT NULL AND ${traceExists(`${table}.trace_id`)}`,
      ),
      db.statement(`DELETE FROM ${table} WHERE early_ms < ?1`, cameBeforeMs),
    ]),
  );
}
