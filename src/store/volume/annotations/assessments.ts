import { type SQL, sql } from "drizzle-orm";
import type { Assessment, AssessmentChange } from "../../../model/assessment.ts";
import { Columns } from "../../sql/columns.ts";
import type { Volume } from "../../sql/database.ts";
import { explainSize } from "../../sql/errors.ts";
import { type Decoded, decoded, orm, type Row } from "../../sql/steps.ts";
import { editTraces } from "../traces/edit.ts";
import { assessments } from "./tables.ts";
import { idAsSeenBy, isReachable } from "./waiting.ts";

const SHORT_KEYS = [
  "id",
  "overrides",
  "spanId",
  "name",
  "kind",
  "sourceType",
  "sourceId",
  "createdMs",
  "updatedMs",
] as const;
/**
 * These columns are selected separately. Packed together, they could pass D1's limit on one value.
 */
const LONG_KEYS = ["value", "error", "rationale", "metadata"] as const;
/** The fields of a `NewAssessment`, besides its trace's ID. */
export const ASSESSMENT_KEYS = [...SHORT_KEYS, ...LONG_KEYS] as const;

const longColumns = new Columns(assessments, LONG_KEYS);
const shortColumns = new Columns(assessments, ["traceId", "sequence", "chain", ...SHORT_KEYS]);

/**
 * A select list of six values for the assessments `a`. The query must include every row of each
 * chain, because an assessment is valid only if it is the newest in its chain.
 */
export const ASSESSMENT_RESULT = sql`${shortColumns.pack("a")} AS packed, ${longColumns.select("a")},
  a.sequence = max(a.sequence) OVER (PARTITION BY a.trace_id, a.chain) AS valid`;

/** Decodes rows of `ASSESSMENT_RESULT`, and sorts the assessments by their order of arrival. */
export function decodeAssessments(rows: Row[]): Assessment[] {
  return rows
    .map((row) => {
      const { value, error, rationale, metadata } = longColumns.decode(row);
      const short = shortColumns.unpack(row);
      // A waiting assessment may be stored under a trace ID with a suffix. See `idAsSeenBy`.
      const traceId = short.traceId.slice(0, 32);
      return Object.assign(short, {
        traceId,
        value,
        error,
        rationale,
        metadata,
        valid: row.valid === 1,
      });
    })
    .sort((a, b) => a.sequence - b.sequence);
}

function isThisOne(volume: Volume, traceId: string, id: string): SQL {
  return sql`trace_id = ${idAsSeenBy(volume, traceId)} AND id = ${id} AND ${isReachable(volume, sql`assessments`)}`;
}

export function selectAssessment(
  volume: Volume,
  traceId: string,
  id: string,
): Decoded<Assessment[]> {
  const chain = sql`SELECT a.id, ${ASSESSMENT_RESULT} FROM assessments a WHERE a.trace_id = ${idAsSeenBy(volume, traceId)}
    AND a.chain = (SELECT chain FROM assessments WHERE ${isThisOne(volume, traceId, id)})`;
  return decoded(sql`SELECT * FROM (${chain}) WHERE id = ${id}`, decodeAssessments);
}

export const explainAssessmentSize = explainSize("assessment", "An assessment");

export async function loadAssessment(
  volume: Volume,
  traceId: string,
  id: string,
): Promise<Assessment | undefined> {
  return (await volume.query("assessments.load", selectAssessment(volume, traceId, id)))[0];
}

/** Applies a change and gives the stored assessment. A change of another `kind` is not applied. */
export async function updateAssessment(
  volume: Volume,
  traceId: string,
  id: string,
  { kind, metadata = {}, ...replaced }: AssessmentChange,
): Promise<Assessment | undefined> {
  const { stored } = await editTraces(volume, "assessments.update", [traceId], {
    update: orm
      .update(assessments)
      .set({ ...replaced, metadata: sql`json_patch(metadata, ${JSON.stringify(metadata)})` })
      .where(sql`${isThisOne(volume, traceId, id)} AND kind = coalesce(${kind ?? null}, kind)`),
    stored: selectAssessment(volume, traceId, id),
  }).catch(explainAssessmentSize);
  return stored[0];
}

export async function deleteAssessment(volume: Volume, traceId: string, id: string): Promise<void> {
  await editTraces(volume, "assessments.delete", [traceId], {
    remove: orm.delete(assessments).where(isThisOne(volume, traceId, id)),
  });
}
