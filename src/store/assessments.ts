import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { Columns } from "./columns.ts";
import { type Database, type Row, violates } from "./database.ts";
import { assessments } from "./schema.ts";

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

const TRACE_EXISTS = "SELECT 1 FROM traces WHERE trace_id = unhex(?1)";

// ?2 is the assessment that is overridden. If it is named but absent, there is no chain to join.
const INSERT = `
  INSERT INTO assessments (chain, ${columns.names()})
  SELECT chain, ${columns.fromJson("?3")} FROM (
    SELECT iif(?2 IS NULL, lower(hex(randomblob(8))),
      (SELECT chain FROM assessments WHERE ${THIS_ONE})) AS chain)
  WHERE chain IS NOT NULL AND EXISTS (${TRACE_EXISTS})
  ON CONFLICT DO NOTHING`;

/**
 * Gives the assessment stored under the new one's ID, which is an earlier one if the ID was taken,
 * or says what is missing.
 */
export async function insertAssessment(
  db: Database,
  assessment: NewAssessment,
): Promise<Assessment | "no trace" | "nothing to override"> {
  const { traceId, id, overrides } = assessment;
  const [, stored, trace] = await db
    .batch([
      db.statement(INSERT, traceId, overrides, JSON.stringify(columns.encode(assessment))),
      db.statement(SELECT_ONE, traceId, id),
      db.statement(TRACE_EXISTS, traceId),
    ])
    .catch(explainSize);
  return decodeAssessments(stored)[0] ?? (trace.length > 0 ? "nothing to override" : "no trace");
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
