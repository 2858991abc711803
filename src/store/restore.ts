import { Fault } from "../fault.ts";
import type { ChainedAssessment } from "./assessments.ts";
import { BOUND_IDS, Columns } from "./columns.ts";
import { type Database, violates } from "./database.ts";
import type { Experiment } from "./experiments.ts";
import { type Label, labelUpserts } from "./labels.ts";
import { chainedStatements } from "./new-assessments.ts";
import { type Adopted, adoptObjects } from "./objects.ts";
import { IS_UNSAVED } from "./records.ts";
import type { Run } from "./runs.ts";
import { experiments, runs } from "./schema.ts";
import { touchRules } from "./state.ts";
import { type Statement, statementUpserts } from "./statements.ts";

// Writes what a restore has read. Each is safe to repeat.

const experimentColumns = new Columns(experiments, [
  "id",
  "name",
  "artifactLocation",
  "createdMs",
  "updatedMs",
  "isDeleted",
  "deletedMs",
  "isPurged",
  "policy",
]);

/** Refuses where another experiment has its ID or its name, rather than mix two. */
export async function putExperiment(db: Database, experiment: Experiment): Promise<void> {
  const { id, name, createdMs, tags } = experiment;
  const isSame = "EXISTS (SELECT 1 FROM experiments WHERE id = ?1 AND created_ms = ?2)";
  const clash = new Fault(
    "exists",
    `The archive's experiment ${id}, '${name}', has the ID or the name of another in this ` +
      "database. Restore into an empty database.",
  );
  const [stored] = await db
    .batch([
      db.statement(
        `INSERT INTO experiments (${experimentColumns.names()}) SELECT ${experimentColumns.fromJson("?1")}
         WHERE true ON CONFLICT (id) DO UPDATE SET ${experimentColumns.each((each) => `${each} = excluded.${each}`)}
         WHERE id = 0 OR created_ms = excluded.created_ms RETURNING 1`,
        JSON.stringify(experimentColumns.encode(experiment)),
      ),
      db.statement(
        `DELETE FROM experiment_tags WHERE experiment_id = ?1 AND ${isSame}`,
        id,
        createdMs,
      ),
      db.statement(
        `INSERT INTO experiment_tags (experiment_id, key, value, set_ms)
         SELECT ?1, value ->> 'key', value ->> 'value', value ->> 'setMs' FROM json_each(?3) WHERE ${isSame}`,
        id,
        createdMs,
        JSON.stringify(tags),
      ),
      touchRules(db),
    ])
    .catch((error) => Promise.reject(violates(error, "experiments.name") ? clash : error));
  if (stored.length === 0) throw clash;
}

export async function putRun(
  db: Database,
  run: Omit<Run, "metrics" | "pointCount">,
): Promise<void> {
  await db.orm((orm) =>
    orm.insert(runs).values(run).onConflictDoUpdate({ target: runs.id, set: run }),
  );
}

/** Gives the pack's ID. `adoptions` must make one of the family's packs live. */
export async function adoptPack(
  db: Database,
  family: string,
  adoptions: D1PreparedStatement[],
): Promise<number> {
  const results = await db.batch([
    ...adoptions,
    db.statement(
      `INSERT INTO packs (id, family, trace_keys)
       SELECT id, family, '[]' FROM objects WHERE family = ?1 AND kind = 'pack' AND state = 'live'
       ON CONFLICT DO NOTHING`,
      family,
    ),
    db.statement("SELECT id FROM packs WHERE family = ?1", family),
  ]);
  return results.at(-1)?.[0]?.id as number;
}

/** A range that holds no span, and only ties a trace to its entry in the manifest. */
export interface EmptyRange {
  traceId: string;
  offset: number;
  length: number;
  receivedMs: number;
}

export async function pointAtEmptyRanges(
  db: Database,
  packId: number,
  ranges: EmptyRange[],
): Promise<void> {
  if (ranges.length === 0) return;
  const sql = `
    UPDATE traces AS t SET archived_revision = max(archived_revision, 0),
      received_ms = max(received_ms, j.value ->> 'receivedMs'),
      ranges = json_insert(ranges, '$[#]',
        json_array(CAST(?2 AS INTEGER), j.value ->> 'offset', j.value ->> 'length', max(archived_revision, 0)))
    FROM json_each(?1) j WHERE t.trace_id = unhex(j.value ->> 'traceId')
      AND NOT EXISTS (SELECT 1 FROM json_each(t.ranges) r WHERE r.value ->> 0 = ?2)`;
  await db.all(db.statement(sql, JSON.stringify(ranges), packId));
}

/** Notes which of these traces read from the pack, and gives how many of its bytes they do. */
export async function finishPack(
  db: Database,
  packId: number,
  traceIds: string[],
): Promise<number> {
  const ranges = `traces t, json_each(t.ranges) r WHERE t.trace_id IN ${BOUND_IDS} AND r.value ->> 0 = ?2`;
  const [row] = await db.all<{ bytes: number }>(
    db.statement(
      `UPDATE packs SET trace_keys = (SELECT json_group_array(DISTINCT t.key) FROM ${ranges})
       WHERE id = ?2 RETURNING (SELECT total(r.value ->> 2) FROM ${ranges}) AS bytes`,
      JSON.stringify(traceIds),
      packId,
    ),
  );
  return row?.bytes as number;
}

export async function loadEdits(db: Database, traceIds: string[]): Promise<Map<string, number>> {
  const rows = await db.all<{ id: string; edits: number }>(
    db.statement(
      `SELECT lower(hex(trace_id)) AS id, edits FROM traces WHERE trace_id IN ${BOUND_IDS}`,
      JSON.stringify(traceIds),
    ),
  );
  return new Map(rows.map(({ id, edits }) => [id, edits]));
}

export interface Edits {
  counts: [traceId: string, edits: number][];
  statements: Statement[];
  labels: Label[];
  assessments: ChainedAssessment[];
  files: Adopted[];
}

/** Puts these in place of what an earlier manifest gave for the same traces. */
export async function putEdits(db: Database, experimentId: number, edits: Edits): Promise<void> {
  const outdated = `json_each(?1) j CROSS JOIN traces t
    ON t.trace_id = unhex(j.value ->> 0) AND t.edits < j.value ->> 1`;
  // Its other packs, which are restored already and so have a record.
  const otherPacks = `${outdated} CROSS JOIN json_each(t.ranges) r
    CROSS JOIN packs p ON p.id = r.value ->> 0 CROSS JOIN records USING (family)`;
  // What came early is newer than any manifest.
  const fromOthers = `trace_id IN (SELECT t.trace_id FROM ${otherPacks}) AND early_ms IS NULL`;
  await db.batch([
    ...[
      `DELETE FROM assessments WHERE ${fromOthers}`,
      `DELETE FROM labels WHERE ${fromOthers}`,
      `UPDATE records SET changes = changes + 1
       WHERE family IN (SELECT family FROM ${otherPacks}) AND NOT ${IS_UNSAVED}`,
      `UPDATE traces SET edits = later.edits
       FROM (SELECT t.key, j.value ->> 1 AS edits FROM ${outdated}) later WHERE traces.key = later.key`,
    ].map((sql) => db.statement(sql, JSON.stringify(edits.counts))),
    ...statementUpserts(db, experimentId, edits.statements, { nowMs: 0, isRestore: true }),
    ...labelUpserts(db, edits.labels),
    ...chainedStatements(db, edits.assessments),
    ...adoptObjects(db, edits.files, Date.now()),
  ]);
}
