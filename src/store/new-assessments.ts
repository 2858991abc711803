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
  EARLY_COLUMNS,
  earlyValues,
  isReachable,
  lacksRoom,
  rowsAsSeenBy,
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

const WEIGHED_KEYS = ["value", "metadata", "rationale", "error"] as const;

function weightSql(textOf: (key: (typeof WEIGHED_KEYS)[number]) => string): string {
  return `${ROW_BYTES} + ${WEIGHED_KEYS.map((key) => `coalesce(length(CAST(${textOf(key)} AS BLOB)), 0)`).join(" + ")}`;
}

const sent = (key: (typeof KEYS)[number]): string => `j.value ->> ${KEYS.indexOf(key)}`;

/** What must be equal for an assessment to be a retry of the one stored under its ID. */
const SAID_KEYS = ["overrides", "spanId", "name", "kind", "value", "rationale"] as const;
const IS_RETRY = SAID_KEYS.map((key) => `a.${assessments[key].name} IS ${sent(key)}`).join(" AND ");

/**
 * Defines `judged`: the bound rows, each with why it may not be stored, if so. A trace has room for
 * all of its new ones or for none. Its stored ones are weighed once, for the first of its rows.
 */
function judgedSql(db: Database, { earlyItems, bytesOfTrace }: Allowance): string {
  const storedWeight = `(SELECT total(${weightSql((key) => key)}) FROM assessments WHERE trace_id = ${ROW_TRACE})`;
  return `WITH numbered AS (
      SELECT value, position, row_number() OVER (PARTITION BY value ->> 0) AS nth
      FROM (SELECT value, row_number() OVER () AS position FROM ${rowsAsSeenBy(db)})),
    judged AS MATERIALIZED (SELECT j.value, position, CASE
      WHEN a.id NOTNULL THEN iif(${isReachable(db, "a")} AND ${IS_RETRY}, NULL, 'idTaken')
      WHEN ${sent("overrides")} NOTNULL AND NOT EXISTS (SELECT 1 FROM assessments
        WHERE trace_id = ${ROW_TRACE} AND id = ${sent("overrides")} AND ${isReachable(db, "assessments")})
        THEN 'nothingToOverride'
      WHEN ${lacksRoom(db, "assessments", "a.id IS NULL", earlyItems)} THEN 'noRoom'
      WHEN sum(iif(a.id IS NULL, ${weightSql(sent)}, 0) + iif(nth = 1, ${storedWeight}, 0))
        OVER (PARTITION BY ${sent("traceId")}) > ${bytesOfTrace} THEN 'traceFull' END AS obstacle
    FROM numbered j LEFT JOIN assessments a ON a.trace_id = ${ROW_TRACE} AND a.id = ${sent("id")})`;
}

function insertStatements(
  db: Database,
  rows: string,
  { allowance = limits.allowance, isAllOrNone = false }: InsertOptions,
  nowMs: number,
): D1PreparedStatement[] {
  const judged = judgedSql(db, allowance);
  const findRefused = `${judged}
    SELECT substr(${sent("traceId")}, 1, 32) AS traceId, ${sent("id")} AS id, ${sent("overrides")} AS overrides,
      obstacle AS reason FROM judged j WHERE obstacle NOTNULL ORDER BY position`;
  const insert = `${judged}
    INSERT INTO assessments (chain, ${EARLY_COLUMNS}, ${columns.names()})
    SELECT coalesce(overridden.chain, lower(hex(randomblob(8)))), ${earlyValues(db, ROW_TRACE, "?2")},
      ${columns.fromJson("j.value")}
    FROM judged j LEFT JOIN assessments overridden
      ON overridden.trace_id = ${ROW_TRACE} AND overridden.id = ${sent("overrides")}
    WHERE ${isAllOrNone ? "NOT EXISTS (SELECT 1 FROM judged WHERE obstacle NOTNULL)" : "obstacle IS NULL"}
    ORDER BY position ON CONFLICT DO NOTHING`;
  return [db.statement(findRefused, rows), db.statement(insert, rows, nowMs)];
}

export interface InsertOptions {
  allowance?: Allowance;
  /** Whether one that is refused keeps the others out too. */
  isAllOrNone?: boolean;
  readsBack?: boolean;
}

export type Refusal = Pick<NewAssessment, "traceId" | "id" | "overrides"> & {
  reason: "idTaken" | "nothingToOverride" | "noRoom" | "traceFull";
};

export interface Outcome {
  refused: Refusal[];
  /** If it was asked for: the first as it is stored, which for a retry is as it first came. */
  stored: Assessment | undefined;
}

export function explainRefusal({ reason, traceId, id, overrides }: Refusal): Fault {
  if (reason === "nothingToOverride") return assessmentNotFound(traceId, overrides ?? "");
  if (reason === "traceFull") {
    return new Fault(
      "tooLarge",
      `Trace tr-${traceId} has as many assessments as this key may add.`,
    );
  }
  return new Fault("exists", `Another assessment of tr-${traceId} has the ID '${id}'.`);
}

/** Those that have the ID of an earlier one in the list, and say something else. */
function findClashes(all: NewAssessment[]): Refusal[] {
  const groups = Map.groupBy(all, ({ traceId, id }) => traceId + id);
  return [...groups.values()].flatMap(([first, ...others]) =>
    others
      .filter((other) => SAID_KEYS.some((key) => other[key] !== first?.[key]))
      .map((other): Refusal => ({ ...other, reason: "idTaken" })),
  );
}

/** Safe to repeat. One that comes before its trace waits for it. */
export async function insertAssessments(
  db: Database,
  all: NewAssessment[],
  nowMs: number,
  options: InsertOptions = {},
): Promise<Outcome> {
  const outcome: Outcome = { refused: findClashes(all), stored: undefined };
  if (options.isAllOrNone && outcome.refused.length > 0) return outcome;
  for (const rows of jsonBatches(all.map((assessment) => columns.encode(assessment)))) {
    const { traceId, id } = all[0] as NewAssessment;
    await db.checkRoom();
    const [refused = [], , , , stored = []] = await db
      .batch([
        ...insertStatements(db, rows, options, nowMs),
        ...touchTracesOfRows(db, rows),
        ...(options.readsBack ? [selectOne(db, traceId, id)] : []),
      ])
      .catch(explainTooLarge);
    if (refused.some(({ reason }) => reason === "noRoom")) throw tooManyEarly("assessments");
    outcome.refused.push(...(refused as Refusal[]));
    [outcome.stored] = decodeAssessments(stored);
    if (options.isAllOrNone && refused.length > 0) break;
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
