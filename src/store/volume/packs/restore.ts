import { eq, sql } from "drizzle-orm";
import type { ChainedAssessment } from "../../../model/assessment.ts";
import type { Label, StatedInfo } from "../../../model/trace.ts";
import { type Adopted, adoptObjects } from "../../ledger/objects.ts";
import { IS_UNSAVED } from "../../ledger/records.ts";
import { boundRows } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";
import { orm } from "../../sql/steps.ts";
import { restoreAssessments } from "../annotations/add-assessments.ts";
import { restoreLabels } from "../annotations/labels.ts";
import { hasTraceId, RANGE, RANGES } from "../traces/edit.ts";
import { upsertStatedInfos } from "../traces/stated.ts";
import type { ArchivePlace } from "../traces/write.ts";
import { packs } from "./tables.ts";

// These write what a restore has read from a pack and its manifest. Each is safe to repeat.

/** Gives the pack's ID. One of the family's packs must be live among the objects. */
export async function adoptPack(volume: Volume, family: string, found: Adopted[]): Promise<number> {
  const { adopted } = await volume.transact("packs.adopt", {
    objects: adoptObjects(found),
    pack: sql`INSERT INTO packs (id, family, trace_keys)
      SELECT id, family, '[]' FROM objects WHERE family = ${family} AND kind = 'pack' AND state = 'live'
      ON CONFLICT DO NOTHING`,
    adopted: orm.select({ id: packs.id }).from(packs).where(eq(packs.family, family)),
  });
  return adopted[0]?.id as number;
}

/** A range that holds no span, and only ties a trace to its entry in the manifest. */
export type EmptyRange = ArchivePlace & { traceId: string };

/**
 * Points traces at their empty ranges, and notes which of the manifest's traces read from the pack.
 * Gives how many of its bytes they use.
 */
export async function finishPack(
  volume: Volume,
  packId: number,
  traceIds: string[],
  empty: EmptyRange[],
): Promise<number> {
  const used = sql`traces t, ${RANGES} WHERE ${hasTraceId(traceIds)} AND ${RANGE.packId} = ${packId}`;
  const { finished } = await volume.transact("packs.finish", {
    empty: sql`UPDATE traces AS t SET archived_revision = max(archived_revision, 0), received_ms = max(received_ms, empty.receivedMs),
        ranges = json_insert(ranges, '$[#]', json_array(${packId}, empty.offset, empty.length, max(archived_revision, 0)))
      FROM ${boundRows(empty, "traceId", "offset", "length", "receivedMs")} empty
      WHERE t.trace_id = unhex(empty.traceId) AND NOT EXISTS (SELECT 1 FROM ${RANGES} WHERE ${RANGE.packId} = ${packId})`,
    finished: sql<{
      bytes: number;
    }>`UPDATE packs SET trace_keys = (SELECT json_group_array(DISTINCT t.key) FROM ${used})
      WHERE id = ${packId} RETURNING (SELECT total(${RANGE.length}) FROM ${used}) AS bytes`,
  });
  return finished[0]?.bytes as number;
}

export async function loadEditCounts(
  volume: Volume,
  traceIds: string[],
): Promise<Map<string, number>> {
  const counts = sql<{
    id: string;
    edits: number;
  }>`SELECT lower(hex(trace_id)) AS id, edits FROM traces t WHERE ${hasTraceId(traceIds)}`;
  return new Map(
    (await volume.query("traces.loadEditCounts", counts)).map(({ id, edits }) => [id, edits]),
  );
}

/** What a manifest says about some traces, apart from their spans. */
export interface Edits {
  counts: { traceId: string; edits: number }[];
  infos: StatedInfo[];
  labels: Label[];
  assessments: ChainedAssessment[];
  files: Adopted[];
}

/** Puts these in place of what an earlier manifest gave for the same traces. */
export async function putEdits(volume: Volume, experimentId: number, edits: Edits): Promise<void> {
  const outdated = sql`${boundRows(edits.counts, "traceId", "edits")} later CROSS JOIN traces t
    ON t.trace_id = unhex(later.traceId) AND t.edits < later.edits`;
  // A pack has a record once it is restored, so these are the trace's other packs.
  const otherPacks = sql`${outdated} CROSS JOIN ${RANGES} CROSS JOIN packs p ON p.id = ${RANGE.packId} CROSS JOIN records USING (family)`;
  // Rows that came early were sent to this database, and so are newer than any manifest.
  const isFromOthers = sql`trace_id IN (SELECT t.trace_id FROM ${otherPacks}) AND early_ms IS NULL`;
  await volume.transact("traces.restoreEdits", {
    oldAssessments: sql`DELETE FROM assessments WHERE ${isFromOthers}`,
    oldLabels: sql`DELETE FROM labels WHERE ${isFromOthers}`,
    oldManifests: sql`UPDATE records SET changes = changes + 1
      WHERE family IN (SELECT family FROM ${otherPacks}) AND NOT ${IS_UNSAVED}`,
    counts: sql`UPDATE traces SET edits = newest.edits
      FROM (SELECT t.key, later.edits FROM ${outdated}) newest WHERE traces.key = newest.key`,
    infos: upsertStatedInfos(experimentId, edits.infos, 0),
    labels: restoreLabels(volume, edits.labels),
    assessments: restoreAssessments(edits.assessments),
    files: adoptObjects(edits.files),
  });
}
