import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import {
  type Assessment,
  assessmentNotFound,
  type ChainedAssessment,
  columns,
  decodeAssessments,
  explainTooLarge,
  KEYS,
  type NewAssessment,
  selectOne,
} from "./assessments.ts";
import { BOUND_ROWS, Columns, jsonBatches, ROW_TRACE } from "./columns.ts";
import type { Database } from "./database.ts";
import {
  earlyValues,
  foreignTrace,
  hasRoom,
  isForeign,
  isReachable,
  tooManyEarly,
} from "./early.ts";
import { touchTracesOfRows } from "./records.ts";
import { assessments } from "./schema.ts";

/** How many assessments may wait for their traces, and how many bytes of them a trace may have. */
export interface Allowance {
  earlyItems: number;
  bytesOfTrace: number;
}

/** What an assessment weighs in an answer beyond its texts. */
const ROW_BYTES = 400;

/** SQL for why a new row `j` may not be stored, or null. */
function obstacleSql(db: Database, { earlyItems, bytesOfTrace }: Allowance): string {
  return `CASE
    WHEN ${isForeign(db, ROW_TRACE)} THEN 'foreign'
    WHEN j.value ->> 2 IS NOT NULL AND NOT EXISTS (SELECT 1 FROM assessments
      WHERE trace_id = ${ROW_TRACE} AND id = j.value ->> 2 AND ${isReachable(db, "assessments")})
      THEN 'nothingToOverride'
    WHEN NOT ${hasRoom("assessments", ROW_TRACE, earlyItems)} THEN 'noRoom'
    WHEN (SELECT total(${ROW_BYTES} + length(value || metadata || coalesce(rationale, '') || coalesce(error, '')))
      FROM assessments WHERE trace_id = ${ROW_TRACE}) >= ${bytesOfTrace} THEN 'traceFull' END`;
}

/** What must be equal for an assessment to be a retry of the one stored under its ID. */
const SAID_KEYS = ["overrides", "spanId", "name", "kind", "value", "rationale"] as const;
const IS_RETRY = SAID_KEYS.map(
  (key) => `a.${assessments[key].name} IS j.value ->> ${KEYS.indexOf(key)}`,
).join(" AND ");

function insertStatements(
  db: Database,
  rows: string,
  allowance: Allowance,
  nowMs: number,
): D1PreparedStatement[] {
  const obstacle = obstacleSql(db, allowance);
  const insert = `
    INSERT INTO assessments (chain, early_ms, early_for, ${columns.names()})
    SELECT coalesce(overridden.chain, lower(hex(randomblob(8)))), ${earlyValues(db, ROW_TRACE, "?2")},
      ${columns.fromJson("j.value")}
    FROM ${BOUND_ROWS} j LEFT JOIN assessments overridden
      ON overridden.trace_id = ${ROW_TRACE} AND overridden.id = j.value ->> 2
    WHERE ${obstacle} IS NULL ON CONFLICT DO NOTHING`;
  const findRefused = `
    SELECT j.value ->> 0 AS traceId, j.value ->> 1 AS id, j.value ->> 2 AS overrides,
      iif(a.id IS NULL, coalesce(${obstacle}, 'idTaken'), 'idTaken') AS reason
    FROM ${BOUND_ROWS} j LEFT JOIN assessments a
      ON a.trace_id = ${ROW_TRACE} AND a.id = j.value ->> 1 AND ${isReachable(db, "a")}
    WHERE NOT (${IS_RETRY})`;
  return [db.statement(insert, rows, nowMs), db.statement(findRefused, rows)];
}

export type Refusal = Pick<NewAssessment, "traceId" | "id" | "overrides"> & {
  reason: "foreign" | "idTaken" | "nothingToOverride" | "noRoom" | "traceFull";
};

export interface Outcome {
  refused: Refusal[];
  /** If it was asked for: the first as it is stored, which for a retry is as it first came. */
  stored: Assessment | undefined;
}

export function explainRefusal({ reason, traceId, id, overrides }: Refusal): Fault {
  if (reason === "foreign") return foreignTrace(traceId);
  if (reason === "nothingToOverride") return assessmentNotFound(traceId, overrides ?? "");
  if (reason === "traceFull") {
    return new Fault(
      "tooLarge",
      `Trace tr-${traceId} has as many assessments as this key may add.`,
    );
  }
  return new Fault("exists", `Another assessment of tr-${traceId} has the ID '${id}'.`);
}

/** Safe to repeat. One that comes before its trace waits for it. */
export async function insertAssessments(
  db: Database,
  all: NewAssessment[],
  nowMs: number,
  {
    allowance = limits.allowance,
    readsBack = false,
  }: { allowance?: Allowance; readsBack?: boolean } = {},
): Promise<Outcome> {
  const outcome: Outcome = { refused: [], stored: undefined };
  for (const rows of jsonBatches(all.map((assessment) => columns.encode(assessment)))) {
    const { traceId, id } = all[0] as NewAssessment;
    await db.checkRoom();
    const [, refused = [], , , stored = []] = await db
      .batch([
        ...insertStatements(db, rows, allowance, nowMs),
        ...touchTracesOfRows(db, rows),
        ...(readsBack ? [selectOne(db, traceId, id)] : []),
      ])
      .catch(explainTooLarge);
    if (refused.some(({ reason }) => reason === "noRoom")) throw tooManyEarly("assessments");
    outcome.refused.push(...(refused as Refusal[]));
    [outcome.stored] = decodeAssessments(stored);
  }
  return outcome;
}

/** For a restore: in their order, and in the chains that they had, which deletions may have cut. */
export function chainedStatements(db: Database, all: ChainedAssessment[]): D1PreparedStatement[] {
  const chained = new Columns(assessments, [...KEYS, "chain"]);
  const sql = `INSERT OR IGNORE INTO assessments (${chained.names()})
    SELECT ${chained.fromJson("j.value")} FROM ${BOUND_ROWS} j`;
  return jsonBatches(all.map((each) => chained.encode(each))).map((rows) =>
    db.statement(sql, rows),
  );
}
