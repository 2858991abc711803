import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { BOUND_ROWS, Columns, jsonBatches, ROW_TRACE } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import {
  EARLY_COLUMNS,
  earlyValues,
  idAsSeenBy,
  isReachable,
  lacksRoom,
  rowsAsSeenBy,
  tooManyEarly,
} from "./early.ts";
import { touchTracesOfRows } from "./records.ts";
import { labels } from "./schema.ts";

// The SQL below reads these by position.
const KEYS = ["traceId", "kind", "key", "value"] as const;

export type Label = Pick<typeof labels.$inferSelect, (typeof KEYS)[number]>;

export const labelColumns = new Columns(labels, KEYS);

const IS_NEW = `NOT EXISTS (
  SELECT 1 FROM labels WHERE trace_id = ${ROW_TRACE} AND kind = j.value ->> 1 AND key = j.value ->> 2)`;

/** The bound rows, each with why it may not be stored, if so. A trace takes all of its or none. */
function judgedSql(db: Database): string {
  const ofTrace = `(SELECT count(*) FROM labels WHERE trace_id = ${ROW_TRACE})`;
  return `(SELECT j.value, CASE
      WHEN ${lacksRoom(db, "labels", IS_NEW, limits.earlyItems)} THEN 'noRoom'
      WHEN ${IS_NEW} AND sum(${IS_NEW}) OVER (PARTITION BY j.value ->> 0) + ${ofTrace} > ${limits.labelsOfTrace}
        THEN 'traceFull' END AS obstacle
    FROM ${rowsAsSeenBy(db)} j)`;
}

function upsertSql(db: Database, rows: string): string {
  return `
    INSERT INTO labels (${EARLY_COLUMNS}, ${labelColumns.names()})
    SELECT ${earlyValues(db, ROW_TRACE, "?2")}, ${labelColumns.fromJson("j.value")} FROM ${rows}
    ON CONFLICT DO UPDATE SET value = excluded.value, early_for = excluded.early_for
    WHERE (value IS NOT excluded.value OR (early_ms AND early_for IS NOT excluded.early_for))
      AND ${isReachable(db, "labels")}`;
}

export function link(traceId: string, kind: "run" | "prompt", key: string): Label {
  return { traceId, kind, key, value: null };
}

/** For a batch whose rows then go to `checkLabelsStored`. */
export function labelStatements(db: Database, all: Label[], nowMs: number): D1PreparedStatement[] {
  const distinct = new Map(
    all.map((label) => [`${label.traceId} ${label.kind} ${label.key}`, label]),
  );
  const judged = `${judgedSql(db)} j`;
  return jsonBatches(Array.from(distinct.values(), (label) => labelColumns.encode(label))).flatMap(
    (rows) => [
      db.statement(
        `SELECT j.value ->> 0 AS traceId, obstacle FROM ${judged} WHERE obstacle NOTNULL LIMIT 1`,
        rows,
      ),
      db.statement(upsertSql(db, `${judged} WHERE obstacle IS NULL`), rows, nowMs),
      ...touchTracesOfRows(db, rows),
    ],
  );
}

/** For a restore, whose traces exist and whose manifests are not behind. No limit applies. */
export function labelUpserts(db: Database, all: Label[]): D1PreparedStatement[] {
  return jsonBatches(all.map((label) => labelColumns.encode(label))).map((rows) =>
    db.statement(upsertSql(db, `${BOUND_ROWS} j WHERE true`), rows, 0),
  );
}

export function checkLabelsStored(results: Row[][]): void {
  const [refused] = results.flat();
  if (refused === undefined) return;
  if (refused.obstacle === "noRoom") throw tooManyEarly("tags and links");
  throw new Fault(
    "invalid",
    `Trace tr-${String(refused.traceId).slice(0, 32)} may have at most ${limits.labelsOfTrace} edited tags and links.`,
  );
}

/** For a request whose spans must be stored all the same. A trace without room goes unlinked. */
export async function linkWhereRoom(db: Database, links: Label[], nowMs: number): Promise<void> {
  await db.batch(labelStatements(db, links, nowMs));
}

/** Safe to repeat. One that comes before its trace waits for it. */
export async function writeLabels(db: Database, all: Label[], nowMs: number): Promise<void> {
  await db.checkRoom();
  checkLabelsStored(await db.batch(labelStatements(db, all, nowMs)));
}

/** False if no such label waits for its trace. */
export async function deleteEarlyLabel(
  db: Database,
  { traceId, kind, key }: Label,
): Promise<boolean> {
  const sql = `DELETE FROM labels WHERE trace_id = unhex(${idAsSeenBy(db, "?1")}) AND kind = ?2 AND key = ?3
    AND early_ms IS NOT NULL AND ${isReachable(db, "labels")} RETURNING 1`;
  return (await db.all(db.statement(sql, traceId, kind, key))).length > 0;
}
