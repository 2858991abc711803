import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { earlyMs, hasRoom, tooManyEarly } from "./early.ts";
import { touchTracesOfRows } from "./records.ts";
import { labels } from "./schema.ts";

// The SQL below reads these by position.
const KEYS = ["traceId", "kind", "key", "value"] as const;

export type Label = Pick<typeof labels.$inferSelect, (typeof KEYS)[number]>;

const columns = new Columns(labels, KEYS);

export const SELECT_LABELS = `SELECT ${columns.select("l")} FROM labels l`;

const ROW_TRACE = "unhex(j.value ->> 0)";
const IS_STORED = `EXISTS (
  SELECT 1 FROM labels WHERE trace_id = ${ROW_TRACE} AND kind = j.value ->> 1 AND key = j.value ->> 2)`;
const TRACE_IS_FULL = `
  (SELECT count(*) FROM labels WHERE trace_id = ${ROW_TRACE}) >= ${limits.labelsOfTrace}`;

const UPSERT = `
  INSERT INTO labels (early_ms, ${columns.names()})
  SELECT ${earlyMs(ROW_TRACE, "?2")}, ${columns.fromJson("j.value")} FROM ${BOUND_ROWS} j
  WHERE ${IS_STORED} OR (${hasRoom("labels", ROW_TRACE)} AND NOT ${TRACE_IS_FULL})
  ON CONFLICT DO UPDATE SET value = excluded.value WHERE value IS NOT excluded.value`;

const FIND_REFUSED = `
  SELECT j.value ->> 0 AS traceId, ${TRACE_IS_FULL} AS isFull FROM ${BOUND_ROWS} j
  WHERE NOT ${IS_STORED} LIMIT 1`;

export function link(traceId: string, kind: "run" | "prompt", key: string): Label {
  return { traceId, kind, key, value: null };
}

/** For a batch whose rows then go to `checkLabelsStored`. */
export function labelStatements(db: Database, all: Label[], nowMs: number): D1PreparedStatement[] {
  return jsonBatches(all.map((label) => columns.encode(label))).flatMap((rows) => [
    db.statement(UPSERT, rows, nowMs),
    db.statement(FIND_REFUSED, rows),
    ...touchTracesOfRows(db, rows),
  ]);
}

/** For a restore, whose traces exist and whose manifests are not behind. */
export function labelUpserts(db: Database, all: Label[]): D1PreparedStatement[] {
  return jsonBatches(all.map((label) => columns.encode(label))).map((rows) =>
    db.statement(UPSERT, rows, 0),
  );
}

export function checkLabelsStored(results: Row[][]): void {
  const [refused] = results.flat();
  if (refused === undefined) return;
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
  const sql =
    "DELETE FROM labels WHERE trace_id = unhex(?1) AND kind = ?2 AND key = ?3 AND early_ms IS NOT NULL RETURNING 1";
  return (await db.all(db.statement(sql, traceId, kind, key))).length > 0;
}
