import { type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { idList } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";

// Assessments and labels name their trace by its ID, so they can be stored before it comes. Such an
// "early" row has in `early_ms` the time from which it expires, in `early_by` the key in whose room it
// waits, and in `early_for` the experiment that this key was limited to.

const TABLES = [sql`assessments`, sql`labels`];

function traceExists(traceId: SQL, condition = sql`true`): SQL {
  return sql`EXISTS (SELECT 1 FROM traces WHERE trace_id = ${traceId} AND ${condition})`;
}

export const EARLY_COLUMNS = sql`early_ms, early_by, early_for`;

/** The values of `EARLY_COLUMNS` for the row `sent`. */
export function earlyValues({ caller }: Volume): SQL {
  const ifEarly = (value: unknown): SQL =>
    sql`iif(${traceExists(sql`sent.trace_id`)}, NULL, ${value})`;
  return sql`${ifEarly(Date.now())}, ${ifEarly(caller.keyId ?? null)}, ${caller.experimentId ?? null}`;
}

/**
 * The ID under which the key's rows for a trace are kept. To a key for one experiment, another's trace
 * must look like one that has not come. So its rows for that trace wait under a longer ID, which no
 * trace has, until they expire.
 */
export function idAsSeenBy(volume: Volume, hexId: string | SQL): SQL {
  const id = sql`unhex(${hexId})`;
  if (volume.confinedTo === undefined) return id;
  const isForeign = traceExists(id, sql`NOT ${volume.reaches(sql`experiment_id`)}`);
  return sql`iif(${isForeign}, unhex(${hexId} || hex(${volume.confinedTo})), ${id})`;
}

/**
 * Binds rows that belong to traces. Each table also has `trace_hex` as it was sent, `trace_id` as
 * `idAsSeenBy` gives it, and each row's `position`.
 */
export function bindAsSeenBy<R extends { traceId: string }>(
  volume: Volume,
  columns: NoInfer<{ bind(rows: R[], extras: Record<string, (row: R) => unknown>): SQL[] }>,
  rows: R[],
): SQL[] {
  let position = 0;
  return columns
    .bind(rows, { trace_hex: (row) => row.traceId, position: () => position++ })
    .map(
      (table) => sql`(SELECT *, ${idAsSeenBy(volume, sql`trace_hex`)} AS trace_id FROM ${table})`,
    );
}

/** Whether the key may see and change this stored row. */
export function isReachable({ confinedTo }: Volume, row: SQL): SQL {
  if (confinedTo === undefined) return sql`true`;
  return sql`coalesce((SELECT experiment_id FROM traces WHERE trace_id = ${row}.trace_id), ${row}.early_for) IS ${confinedTo}`;
}

/**
 * Whether the row `sent` would have to wait, and the key has no room for all the rows that would. Each
 * key has a room of its own, so that none can shut out another.
 */
export function lacksRoom({ caller }: Volume, table: SQL, isNew: SQL, max: number): SQL {
  const wouldWait = sql`(${isNew} AND NOT ${traceExists(sql`sent.trace_id`)})`;
  const waiting = sql`SELECT count(*) FROM ${table} WHERE early_ms IS NOT NULL AND early_by IS ${caller.keyId ?? null}`;
  return sql`${wouldWait} AND sum(${wouldWait}) OVER () + (${waiting}) > ${max}`;
}

export function tooManyEarly(what: string): Fault {
  return new Fault(
    "unavailable",
    `Too many ${what} from this key already wait for their traces. Try again once the trace has been sent.`,
  );
}

/** For a transaction that may create these traces. It drops what a key for another experiment left. */
export function dropMisplaced(traceIds: string[]): SQL[] {
  // Nearly always nothing waits, and the first condition then spares the lookups.
  return TABLES.map(
    (
      table,
    ) => sql`DELETE FROM ${table} WHERE EXISTS (SELECT 1 FROM ${table} WHERE early_ms IS NOT NULL)
      AND trace_id IN ${idList(traceIds)} AND +early_ms IS NOT NULL
      AND early_for <> (SELECT experiment_id FROM traces WHERE trace_id = ${table}.trace_id)`,
  );
}

/** Drops what waits for these traces, where it could have joined them in this experiment. */
export async function dropWaiting(
  volume: Volume,
  { experimentId, traceIds }: { experimentId: number; traceIds: string[] },
): Promise<void> {
  // A key for one experiment may not touch what a key for all of them has left.
  const mayJoin = sql`coalesce(early_for = ${experimentId}, ${volume.confinedTo === undefined})`;
  const drops = TABLES.map(
    (table) => sql`DELETE FROM ${table} WHERE trace_id IN ${idList(traceIds)}
      AND NOT ${traceExists(sql`${table}.trace_id`)} AND ${mayJoin}`,
  );
  await volume.repeatable().query("waiting.drop", drops);
}

/** Ends the wait of the rows whose trace has come, and drops those that have waited too long. */
export async function sweepEarly(volume: Volume, cameBeforeMs: number): Promise<void> {
  await volume.transact("waiting.sweep", {
    settle: TABLES.map(
      (table) => sql`UPDATE ${table} SET early_ms = NULL, early_by = NULL
        WHERE early_ms IS NOT NULL AND ${traceExists(sql`${table}.trace_id`)}`,
    ),
    expire: TABLES.map((table) => sql`DELETE FROM ${table} WHERE early_ms < ${cameBeforeMs}`),
  });
}
