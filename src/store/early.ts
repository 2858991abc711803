import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import type { Database } from "./database.ts";

// Assessments and labels name their trace by its ID, so they can be stored before it comes. Such a
// row has `early_ms`, by which those rows are capped and expire.

const TABLES = ["assessments", "labels"] as const;
type Table = (typeof TABLES)[number];

function traceExists(traceId: string): string {
  return `EXISTS (SELECT 1 FROM traces WHERE trace_id = ${traceId})`;
}

/** SQL for a new row's `early_ms`. */
export function earlyMs(traceId: string, nowMs: string): string {
  return `iif(${traceExists(traceId)}, NULL, ${nowMs})`;
}

/** SQL for whether a row for this trace may be stored. */
export function hasRoom(table: Table, traceId: string): string {
  return `(${traceExists(traceId)} OR
    (SELECT count(*) FROM ${table} WHERE early_ms IS NOT NULL) < ${limits.earlyItems})`;
}

export function tooManyEarly(what: string): Fault {
  return new Fault(
    "unavailable",
    `${limits.earlyItems} ${what} already wait for their traces, which is the limit. ` +
      "Try again once the trace has been sent.",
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
