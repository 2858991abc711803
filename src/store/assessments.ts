import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { type Database, type Row, violates } from "./database.ts";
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

/** Only the newest assessment of a chain of overrides is `valid`. */
export type Assessment = NewAssessment & { chain: string; valid: boolean };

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

const TRACE_OF_ROW = "SELECT 1 FROM traces WHERE trace_id = unhex(j.value ->> 0)";

// An assessment that overrides one which is absent has no chain to join, and is left out.
const INSERT = `
  INSERT INTO assessments (chain, early_ms, ${columns.names()})
  SELECT coalesce(overridden.chain, lower(hex(randomblob(8)))), iif(EXISTS (${TRACE_OF_ROW}), NULL, ?2),
    ${columns.fromJson("j.value")}
  FROM ${BOUND_ROWS} j LEFT JOIN assessments overridden
    ON overridden.trace_id = unhex(j.value ->> 0) AND overridden.id = j.value ->> 2
  WHERE (j.value ->> 2 IS NULL OR overridden.id IS NOT NULL) AND (
    EXISTS (${TRACE_OF_ROW}) OR
    (SELECT count(*) FROM assessments WHERE early_ms IS NOT NULL) < ${limits.earlyAssessments})
  ON CONFLICT DO NOTHING`;

const FIND_TURNED_AWAY = `
  SELECT 1 FROM ${BOUND_ROWS} j WHERE j.value ->> 2 IS NULL AND NOT EXISTS (
    SELECT 1 FROM assessments WHERE trace_id = unhex(j.value ->> 0) AND id = j.value ->> 1) LIMIT 1`;

function tooManyEarly(): Fault {
  return new Fault(
    "unavailable",
    `${limits.earlyAssessments} assessments already wait for their traces, which is the limit. ` +
      "Try again once the trace has been sent.",
  );
}

/** Stores those whose ID is new. One that comes before its trace waits for it. */
export async function insertAssessments(
  db: Database,
  all: NewAssessment[],
  nowMs: number,
): Promise<void> {
  for (const rows of jsonBatches(all.map((assessment) => columns.encode(assessment)))) {
    const [, turnedAway] = await db.batch([
      db.statement(INSERT, rows, nowMs),
      db.statement(FIND_TURNED_AWAY, rows),
    ]);
    if (turnedAway.length > 0) throw tooManyEarly();
  }
}

/**
 * Gives the assessment stored under the new one's ID, which is an earlier one if the ID was taken.
 * Undefined if there is none to override.
 */
export async function insertAssessment(
  db: Database,
  assessment: NewAssessment,
  nowMs: number,
): Promise<Assessment | undefined> {
  const { traceId, id, overrides } = assessment;
  const [, stored, overridden] = await db
    .batch([
      db.statement(INSERT, JSON.stringify([columns.encode(assessment)]), nowMs),
      db.statement(SELECT_ONE, traceId, id),
      db.statement(`SELECT 1 FROM assessments WHERE ${THIS_ONE}`, traceId, overrides),
    ])
    .catch(explainSize);
  if (stored.length === 0 && (overrides === null || overridden.length > 0)) throw tooManyEarly();
  return decodeAssessments(stored)[0];
}

/** Settles the early assessments whose trace has come, and drops those that waited too long. */
export async function sweepEarlyAssessments(db: Database, cameBeforeMs: number): Promise<void> {
  await db.batch([
    db.statement(
      `UPDATE assessments SET early_ms = NULL WHERE early_ms IS NOT NULL
       AND EXISTS (SELECT 1 FROM traces WHERE trace_id = assessments.trace_id)`,
    ),
    db.statement("DELETE FROM assessments WHERE early_ms < ?1", cameBeforeMs),
  ]);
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
    ])
    .catch(explainSize);
  return decodeAssessments(stored)[0];
}

export async function deleteAssessment(db: Database, traceId: string, id: string): Promise<void> {
  await db.all(db.statement(`DELETE FROM assessments WHERE ${THIS_ONE}`, traceId, id));
}

function explainSize(error: unknown): never {
  if (!violates(error, "assessment_size") && !violates(error, "SQLITE_TOOBIG")) throw error;
  throw new Fault("tooLarge", `An assessment may hold at most ${limits.apiBodyBytes} bytes.`);
}
