import { Fault } from "../fault.ts";
import { Columns } from "./columns.ts";
import { type Database, explainSize, type Row } from "./database.ts";
import { idAsSeenBy, isReachable } from "./early.ts";
import { touchTrace } from "./records.ts";
import { assessments } from "./schema.ts";

// The SQL of an insert reads the first three by position.
export const KEYS = [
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

export const columns = new Columns(assessments, KEYS);

/** Escaped as JSON, these could pass D1's size for one value. */
const LONG_KEYS = ["value", "error", "rationale", "metadata"] as const;
type LongKey = (typeof LONG_KEYS)[number];

const longColumns = new Columns(assessments, LONG_KEYS);
const shortColumns = new Columns(assessments, [
  "sequence",
  "chain",
  ...KEYS.filter((key): key is Exclude<typeof key, LongKey> => !LONG_KEYS.includes(key as LongKey)),
]);

/** A select list of six values, over whole chains `a`: a row's validity depends on the others. */
export const ASSESSMENT_RESULT = `${shortColumns.pack("a")} AS packed, ${longColumns.select("a")},
  a.sequence = max(a.sequence) OVER (PARTITION BY a.trace_id, a.chain) AS valid`;

/** In order of arrival. */
export function decodeAssessments(rows: Row[]): Assessment[] {
  return rows
    .map((row) => {
      const { value, error, rationale, metadata } = longColumns.decode(row);
      const long = { value, error, rationale, metadata, valid: row.valid === 1 };
      const short = shortColumns.unpack(row.packed);
      // It may wait under a longer ID. See `idAsSeenBy`.
      return Object.assign(short, long, { traceId: short.traceId.slice(0, 32) });
    })
    .sort((a, b) => a.sequence - b.sequence);
}

/** The assessment `?2` of the trace `?1`. */
function thisOne(db: Database): string {
  return `trace_id = unhex(${idAsSeenBy(db, "?1")}) AND id = ?2 AND ${isReachable(db, "assessments")}`;
}

export function selectOne(db: Database, traceId: string, id: string): D1PreparedStatement {
  const chain = `a.trace_id = unhex(${idAsSeenBy(db, "?1")}) AND a.chain = (SELECT chain FROM assessments WHERE ${thisOne(db)})`;
  const rows = `SELECT a.id, ${ASSESSMENT_RESULT} FROM assessments a WHERE ${chain}`;
  return db.statement(`SELECT * FROM (${rows}) WHERE id = ?2`, traceId, id);
}

export const explainTooLarge = explainSize("assessment", "An assessment");

export function assessmentNotFound(traceId: string, id: string): Fault {
  return new Fault("notFound", `Trace tr-${traceId} has no assessment with ID '${id}'.`);
}

export async function loadAssessment(
  db: Database,
  traceId: string,
  id: string,
): Promise<Assessment | undefined> {
  return decodeAssessments(await db.all(selectOne(db, traceId, id)))[0];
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
         WHERE ${thisOne(db)} AND kind = coalesce(?5, kind)`,
        traceId,
        id,
        JSON.stringify(changed.encode(replaced as Required<typeof replaced>)),
        JSON.stringify(metadata ?? {}),
        kind ?? null,
      ),
      selectOne(db, traceId, id),
      ...touchTrace(db, traceId),
    ])
    .catch(explainTooLarge);
  return decodeAssessments(stored)[0];
}

export async function deleteAssessment(db: Database, traceId: string, id: string): Promise<void> {
  await db.batch([
    db.statement(`DELETE FROM assessments WHERE ${thisOne(db)}`, traceId, id),
    ...touchTrace(db, traceId),
  ]);
}
