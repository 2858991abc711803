import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { BOUND_ROWS, Columns, jsonBatches, ROW_TRACE } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import {
  earlyValues,
  foreignTrace,
  hasRoom,
  isForeign,
  isReachable,
  tooManyEarly,
} from "./early.ts";
import { touchTracesOfRows } from "./records.ts";
import { labels } from "./schema.ts";

// The SQL below reads these by position.
const KEYS = ["traceId", "kind", "key", "value"] as const;

export type Label = Pick<typeof labels.$inferSelect, (typeof KEYS)[number]>;

export const labelColumns = new Columns(labels, KEYS);

const IS_STORED = `EXISTS (
  SELECT 1 FROM labels WHERE trace_id = ${ROW_TRACE} AND kind = j.value ->> 1 AND key = j.value ->> 2)`;
const TRACE_IS_FULL = `
  (SELECT count(*) FROM labels WHERE trace_id = ${ROW_TRACE}) >= ${limits.labelsOfTrace}`;

function upsertSql(db: Database): string {
  return `
    INSERT INTO labels (early_ms, early_for, ${labelColumns.names()})
    SELECT ${earlyValues(db, ROW_TRACE, "?2")}, ${labelColumns.fromJson("j.value")} FROM ${BOUND_ROWS} j
    WHERE NOT ${isForeign(db, ROW_TRACE)}
      AND (${IS_STORED} OR (${hasRoom("labels", ROW_TRACE)} AND NOT ${TRACE_IS_FULL}))
    ON CONFLICT DO UPDATE SET value = excluded.value, early_for = excluded.early_for
    WHERE (value IS NOT excluded.value OR (early_ms AND early_for IS NOT excluded.early_for))
      AND ${isReachable(db, "labels")}`;
}

function findRefusedSql(db: Database): string {
  return `
    SELECT j.value ->> 0 AS traceId, ${isForeign(db, ROW_TRACE)} AS isForeign, ${TRACE_IS_FULL} AS isFull
    FROM ${BOUND_ROWS} j WHERE isForeign OR NOT ${IS_STORED} LIMIT 1`;
}

export function link(traceId: string, kind: "run" | "prompt", key: string): Label {
  return { traceId, kind, key, value: null };
}

/** For a batch whose rows then go to `checkLabelsStored`. */
export function labelStatements(db: Database, all: Label[], nowMs: number): D1PreparedStatement[] {
  return jsonBatches(all.map((label) => labelColumns.encode(label))).flatMap((rows) => [
    db.statement(upsertSql(db), rows, nowMs),
    db.statement(findRefusedSql(db), rows),
    ...touchTracesOfRows(db, rows),
  ]);
}

/** For a restore, whose traces exist and whose manifests are not behind. */
export function labelUpserts(db: Database, all: Label[]): D1PreparedStatement[] {
  return jsonBatches(all.map((label) => labelColumns.encode(label))).map((rows) =>
    db.statement(upsertSql(db), rows, 0),
  );
}

export function checkLabelsStored(results: Row[][]): void {
  const [refused] = results.flat();
  if (refused === undefined) return;
  if (refused.isForeign) throw foreignTrace(refused.traceId as string);
  if (!refused.isFull) throw tooManyEarly("tags and links");
  throw new Fault(
    "invalid",
    `Trace tr-${refused.traceId} has ${limits.labelsOfTrace} edited tags and links, which is the limit.`,
  );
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
  const sql = `DELETE FROM labels WHERE trace_id = unhex(?1) AND kind = ?2 AND key = ?3
    AND early_ms IS NOT NULL AND ${isReachable(db, "labels")} RETURNING 1`;
  return (await db.all(db.statement(sql, traceId, kind, key))).length > 0;
}
