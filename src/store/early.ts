import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { BOUND_IDS } from "./columns.ts";
import type { Database } from "./database.ts";

// Assessments and labels name their trace by its ID, so they can be stored before it comes. Such a
// row has `early_ms`, by which those rows are capped and expire, and in `early_for` the experiment
// that its key was limited to.

const TABLES = ["assessments", "labels"] as const;
type Table = (typeof TABLES)[number];

function traceExists(traceId: string, condition = "true"): string {
  return `EXISTS (SELECT 1 FROM traces WHERE trace_id = ${traceId} AND ${condition})`;
}

/** SQL for a new row's `early_ms` and `early_for`. */
export function earlyValues(db: Database, traceId: string, nowMs: string): string {
  return `iif(${traceExists(traceId)}, NULL, ${nowMs}), ${db.confinedTo ?? "NULL"}`;
}

/** SQL for whether the trace is in an experiment that the key may not reach. */
export function isForeign(db: Database, traceId: string): string {
  return db.confinedTo === undefined
    ? "false"
    : traceExists(traceId, `NOT ${db.reaches("experiment_id")}`);
}

/** SQL for whether the key may see and change a stored row. */
export function isReachable(db: Database, row: string): string {
  if (db.confinedTo === undefined) return "true";
  return `coalesce((SELECT experiment_id FROM traces WHERE trace_id = ${row}.trace_id), ${row}.early_for)
    IS ${db.confinedTo}`;
}

/** SQL for whether a row for this trace may be stored, while fewer than `max` wait. */
export function hasRoom(table: Table, traceId: string, max: number = limits.earlyItems): string {
  return `(${traceExists(traceId)} OR (SELECT count(*) FROM ${table} WHERE early_ms IS NOT NULL) < ${max})`;
}

export function foreignTrace(traceId: string): Fault {
  return new Fault("forbidden", `Trace tr-${traceId} is not in this key's experiment.`);
}

export function tooManyEarly(what: string): Fault {
  return new Fault(
    "unavailable",
    `Too many ${what} already wait for their traces. Try again once the trace has been sent.`,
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
        `UPDATE ${table} SET early_ms = NULL
         WHERE early_ms IS NOT NULL AND ${traceExists(`${table}.trace_id`)}`,
      ),
      db.statement(`DELETE FROM ${table} WHERE early_ms < ?1`, cameBeforeMs),
    ]),
  );
}
