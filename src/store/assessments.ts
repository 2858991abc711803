import { Fault } from "../fault.ts";
import { BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { type Database, explainSize, type Row } from "./database.ts";
import { earlyMs, hasRoom, tooManyEarly } from "./early.ts";
import { touchTrace, touchTracesOfRows } from "./records.ts";
import { assessments } from "./schema.ts";

// The SQL below reads the first three by position.
const KEYS = [
  "traceId",
  "id",
  "overrides",
  "spanId",
  "name",
  "kind",
  "sourceType",
  "sourceId",
  "createdMs",
  "updatedMs",
  "value",
  "error",
  "rationale",
  "metadata",
] as const;

export type NewAssessment = Pick<typeof assessments.$inferSelect, (typeof KEYS)[number]>;

export type ChainedAssessment = NewAssessment & { chain: string };

/** Only the newest assessment of a chain of overrides is `valid`. */
export type Assessment = ChainedAssessment & { valid: boolean };

/** `metadata` is merged. `kind`, where a new value implies one, must be the stored kind. */
export type AssessmentChange = Partial<
  Pick<NewAssessment, "name" | "kind" | "value" | "error" | "rationale" | "metadata">
> & { updatedMs: number };

const columns = new Columns(assessments, KEYS);

/** `where` must select whole chains, since each row's validity depends on the others. */
export function selectAssessmentsSql(where: string): string {
  return `
    SELECT ${columns.select("a")}, a.chain,
      a.sequence = max(a.sequence) OVER (PARTITION BY a.trace_id, a.chain) AS valid
    FROM assessments a WHERE ${where} ORDER BY a.sequence`;
}

export function decodeAssessments(rows: Row[]): Assessment[] {
  return rows.map((row) => ({ ...columns.decode<{ chain: string }>(row), valid: row.valid === 1 }));
}

const THIS_ONE = "trace_id = unhex(?1) AND id = ?2";

const SELECT_ONE = `
  SELECT * FROM (${selectAssessmentsSql(
    `a.trace_id = unhex(?1) AND a.chain = (SELECT chain FROM assessments WHERE ${THIS_ONE})`,
  )}) WHERE id = ?2`;

const ROW_TRACE = "unhex(j.value ->> 0)";

// An assessment that overrides one which is absent has no chain to join, and is left out.
const INSERT = `
  INSERT INTO assessments (chain, early_ms, ${columns.names()})
  SELECT coalesce(overridden.chain, lower(hex(randomblob(8)))), ${earlyMs(ROW_TRACE, "?2")},
    ${columns.fromJson("j.value")}
  FROM ${BOUND_ROWS} j LEFT JOIN assessments overridden
    ON overridden.trace_id = ${ROW_TRACE} AND overridden.id = j.value ->> 2
  WHERE (j.value ->> 2 IS NULL OR overridden.id IS NOT NULL) AND ${hasRoom("assessments", ROW_TRACE)}
  ON CONFLICT DO NOTHING`;

/** What must be equal for an assessment to be a retry of the one stored under its ID. */
const SAID_KEYS = ["overrides", "spanId", "name", "kind", "value", "rationale"] as const;
const IS_RETRY = SAID_KEYS.map(
  (key) => `a.${assessments[key].name} IS j.value ->> ${KEYS.indexOf(key)}`,
).join(" AND ");

const FIND_REFUSED = `
  SELECT j.value ->> 0 AS traceId, j.value ->> 1 AS id, j.value ->> 2 AS overrides, CASE
    WHEN a.id IS NOT NULL THEN 'idTaken'
    WHEN j.value ->> 2 IS NULL OR EXISTS (
      SELECT 1 FROM assessments WHERE trace_id = ${ROW_TRACE} AND id = j.value ->> 2) THEN 'noRoom'
    ELSE 'nothingToOverride' END AS reason
  FROM ${BOUND_ROWS} j LEFT JOIN assessments a ON a.trace_id = ${ROW_TRACE} AND a.id = j.value ->> 1
  WHERE NOT (${IS_RETRY})`;

export type Refusal = Pick<NewAssessment, "traceId" | "id" | "overrides"> & {
  reason: "idTaken" | "nothingToOverride";
};

const explainTooLarge = explainSize("assessment", "An assessment");

export function assessmentNotFound(traceId: string, id: string): Fault {
  return new Fault("notFound", `Trace tr-${traceId} has no assessment with ID '${id}'.`);
}

export function explainRefusal({ reason, traceId, id, overrides }: Refusal): Fault {
  if (reason === "nothingToOverride") return assessmentNotFound(traceId, overrides ?? "");
  return new Fault("exists", `Another assessment of tr-${traceId} has the ID '${id}'.`);
}

async function insert(
  db: Database,
  rows: string,
  nowMs: number,
  ...reads: D1PreparedStatement[]
): Promise<[refused: Refusal[], read: Row[]]> {
  await db.checkRoom();
  const [, refused, read = []] = await db
    .batch([
      db.statement(INSERT, rows, nowMs),
      db.statement(FIND_REFUSED, rows),
      ...reads,
      ...touchTracesOfRows(db, rows),
    ])
    .catch(explainTooLarge);
  if (refused.some(({ reason }) => reason === "noRoom")) throw tooManyEarly("assessments");
  return [refused as Refusal[], read];
}

/** Safe to repeat. One that comes before its trace waits for it. Gives those that were left out. */
export async function insertAssessments(
  db: Database,
  all: NewAssessment[],
  nowMs: number,
): Promise<Refusal[]> {
  const refused: Refusal[][] = [];
  for (const rows of jsonBatches(all.map((assessment) => columns.encode(assessment)))) {
    refused.push((await insert(db, rows, nowMs))[0]);
  }
  return refused.flat();
}

/** Gives the assessment as it is stored, which for a retry is as it first came. */
export async function insertAssessment(
  db: Database,
  assessment: NewAssessment,
  nowMs: number,
): Promise<Assessment> {
  const rows = JSON.stringify([columns.encode(assessment)]);
  const select = db.statement(SELECT_ONE, assessment.traceId, assessment.id);
  const [[refusal], stored] = await insert(db, rows, nowMs, select);
  if (refusal) throw explainRefusal(refusal);
  return decodeAssessments(stored)[0] as Assessment;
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

export async function loadAssessment(
  db: Database,
  traceId: string,
  id: string,
): Promise<Assessment | undefined> {
  return decodeAssessments(await db.all(db.statement(SELECT_ONE, traceId, id)))[0];
}

/** Gives the assessment as it now is: unchanged if it is of another kind than the change. */
export async function updateAssessment(
  db: Database,
  traceId: string,
  id: string,
  { kind, metadata, ...replaced }: AssessmentChange,
): Promise<Assessment | undefined> {
  const changed = new Columns(assessments, Object.keys(replaced) as (keyof typeof replaced)[]);
  const [, stored] = await db
    .batch([
      db.statement(
        `UPDATE assessments SET (${changed.names()}) = (${changed.fromJson("?3")}),
           metadata = json_patch(metadata, ?4)
         WHERE ${THIS_ONE} AND kind = coalesce(?5, kind)`,
        traceId,
        id,
        JSON.stringify(changed.encode(replaced as Required<typeof replaced>)),
        JSON.stringify(metadata ?? {}),
        kind ?? null,
      ),
      db.statement(SELECT_ONE, traceId, id),
      ...touchTrace(db, traceId),
    ])
    .catch(explainTooLarge);
  return decodeAssessments(stored)[0];
}

export async function deleteAssessment(db: Database, traceId: string, id: string): Promise<void> {
  await db.batch([
    db.statement(`DELETE FROM assessments WHERE ${THIS_ONE}`, traceId, id),
    ...touchTrace(db, traceId),
  ]);
}
