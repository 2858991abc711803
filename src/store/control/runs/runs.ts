import { eq, type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { limits } from "../../../model/limits.ts";
import { inOrder } from "../../../model/lists.ts";
import type { MetricPoint, RunInput } from "../../../model/run.ts";
import type { Texts } from "../../../model/text.ts";
import { condemnFiles } from "../../ledger/files.ts";
import { CATALOG, dropRecords, touchRecords } from "../../ledger/records.ts";
import { boundRows, list } from "../../sql/bound.ts";
import { Columns, keysOf } from "../../sql/columns.ts";
import type { Control } from "../../sql/database.ts";
import { explain, explainSize } from "../../sql/errors.ts";
import { type Decoded, decoded, orm, type Row } from "../../sql/steps.ts";
import { experimentIdIf, explainNoExperiment } from "../experiments/experiments.ts";
import { addModelPoints, type LoggedPoint, MODELS, selectUnknownModels } from "../models/models.ts";
import { runs } from "./tables.ts";

export const RUN_NAME_TAG = "mlflow.runName";

export type Run = typeof runs.$inferSelect;
export type RunMetric = [key: string, ...MetricPoint];

export interface RunChange {
  status?: string | undefined;
  endMs?: number | undefined;
  isDeleted?: boolean;
  /** Null deletes a tag. */
  tags?: Record<string, string | null>;
  params?: Texts;
  inputs?: Record<string, RunInput>;
  metrics?: RunMetric[];
  /** Those of the metric points that were logged for an app version. */
  modelPoints?: LoggedPoint[];
}

/** A run of a deleted experiment counts as deleted, and comes back with the experiment. */
export const RUN_IS_DELETED = sql`(t.is_deleted OR (SELECT is_deleted FROM experiments WHERE id = t.experiment_id))`;

const columns = new Columns(runs, keysOf(runs));

const explainTooLarge = explainSize("run", "A run's tags, parameters, metrics and inputs");
const explainTooManyPoints = explain(
  ["run_points"],
  () => new Fault("tooLarge", `A run may have at most ${limits.pointsOfRun} metric points.`),
);

export function touchRuns(where: SQL): SQL {
  return touchRecords(sql`SELECT ${CATALOG.runs} || id FROM runs WHERE ${where}`);
}

export function inputsByKey(inputs: RunInput[]): Run["inputs"] {
  const keyOf = (input: RunInput): string =>
    "dataset" in input
      ? `${input.dataset.name} ${input.dataset.digest}`
      : JSON.stringify([input.model_id, input.step]);
  return Object.fromEntries(inputs.map((input) => [keyOf(input), input]));
}

/** The run `t` as one value, which `unpackRun` reads. */
export const PACKED_RUN = sql`json_array(${columns.pack("t")}, ${RUN_IS_DELETED})`;

export function unpackRun({ packed }: Row): Run {
  const [own, isDeleted] = JSON.parse(packed as string);
  return { ...columns.fromPacked(own), isDeleted: isDeleted === 1 };
}

function selectRuns(control: Control, ids: string[]): Decoded<Run[]> {
  const query = sql`SELECT ${PACKED_RUN} AS packed FROM runs t
    WHERE id IN ${list(ids)} AND ${control.reaches(sql`experiment_id`)}`;
  return decoded(query, (rows) => rows.map(unpackRun));
}

function onlyRun(id: string, [run]: Run[]): Run {
  if (run === undefined) throw new Fault("notFound", `No run with ID '${id}' exists.`);
  return run;
}

/** Loads runs in the order of the IDs, without those that do not exist. */
export async function loadRuns(control: Control, ids: string[]): Promise<Run[]> {
  return inOrder(ids, await control.query("runs.load", selectRuns(control, ids)), ({ id }) => id);
}

export async function getRun(control: Control, id: string): Promise<Run> {
  return onlyRun(id, await loadRuns(control, [id]));
}

export async function createRun(
  control: Control,
  run: Pick<Run, "id" | "experimentId" | "userId" | "status" | "startMs" | "tags">,
): Promise<Run> {
  const { created } = await control
    .transact("runs.create", {
      insert: orm
        .insert(runs)
        .values({ ...run, experimentId: experimentIdIf(run.experimentId, sql`NOT is_deleted`) }),
      created: selectRuns(control, [run.id]),
      touch: touchRuns(sql`id = ${run.id}`),
    })
    .catch(explainNoExperiment(run.experimentId))
    .catch(explain(["runs.id"], () => new Fault("exists", `A run with ID '${run.id}' exists.`)))
    .catch(explainTooLarge);
  return onlyRun(run.id, created);
}

/** Makes all of the change or none of it, and gives the run as it then is. It is safe to repeat. */
export async function changeRun(control: Control, id: string, change: RunChange): Promise<Run> {
  const { status, endMs, isDeleted, tags = {}, params = {}, inputs = {}, metrics = [] } = change;
  // A run never changes its experiment, so this need not be in the transaction.
  if (control.confinedTo !== undefined) await getRun(control, id);
  if (isDeleted === undefined) await control.checkRoom();

  const clashes = sql<{ key: string }>`
    SELECT sent.key FROM runs t, json_each(${JSON.stringify(params)}) sent, json_each(t.params) stored
    WHERE t.id = ${id} AND stored.key = sent.key AND stored.value <> sent.value`;
  const { modelPoints = [] } = change;
  const unknownModels = selectUnknownModels(control, modelPoints);
  const mayChange = sql`(${isDeleted !== undefined} OR (
    EXISTS (SELECT 1 FROM runs t WHERE id = ${id} AND NOT ${RUN_IS_DELETED}) AND NOT EXISTS (${clashes})
    AND NOT EXISTS (${unknownModels})))`;
  const points = boundRows(
    metrics.map(([name, value, timestampMs, step]) => ({ name, value, timestampMs, step })),
    "name",
    "value",
    "timestampMs",
    "step",
  );
  const latestPoints = sql`(SELECT json_group_object(sent.name, json((
      SELECT json_array(value, timestamp_ms, step) FROM run_metrics WHERE run_id = ${id} AND key = sent.name
      ORDER BY step DESC, timestamp_ms DESC, CAST(value AS REAL) DESC LIMIT 1)))
    FROM (SELECT DISTINCT name FROM ${points}) sent)`;

  const results = await control
    .repeatable()
    .transact("runs.change", {
      clashes,
      unknownModels: modelPoints.length > 0 ? [unknownModels] : [],
      modelPoints: addModelPoints(modelPoints, mayChange),
      points: sql`INSERT OR IGNORE INTO run_metrics (run_id, key, value, timestamp_ms, step)
        SELECT ${id}, * FROM ${points} WHERE ${mayChange}`,
      // `changes()` is the number of points that the step before has added.
      update: sql`UPDATE runs SET point_count = point_count + changes(),
          status = coalesce(${status ?? null}, status), end_ms = coalesce(${endMs ?? null}, end_ms),
          is_deleted = coalesce(${isDeleted ?? null}, is_deleted),
          tags = json_patch(tags, ${JSON.stringify(tags)}), params = json_patch(params, ${JSON.stringify(params)}),
          inputs = json_patch(inputs, ${JSON.stringify(inputs)}), metrics = json_patch(metrics, ${latestPoints})
        WHERE id = ${id} AND ${mayChange}`,
      stored: selectRuns(control, [id]),
      touch: touchRuns(sql`id = ${id}`),
    })
    .catch(explainTooManyPoints)
    .catch(explainTooLarge)
    .catch(MODELS.explainTooLarge);
  const run = onlyRun(id, results.stored);
  if (run.isDeleted && isDeleted === undefined) {
    throw new Fault("invalid", `Run ${id} is deleted, and cannot change until it is restored.`);
  }
  if (results.unknownModels[0]) throw MODELS.notFound(results.unknownModels[0].id);
  const [clash] = results.clashes;
  if (clash === undefined) return run;
  throw new Fault(
    "invalid",
    `The parameter '${clash.key}' of run ${id} has another value, and cannot change.`,
  );
}

function selectPoints(id: string, rest = sql``): Decoded<RunMetric[]> {
  const query = sql`SELECT key, value, timestamp_ms, step FROM run_metrics WHERE run_id = ${id} ${rest}`;
  return decoded(query, (rows) =>
    rows.map((row) => [row.key, row.value, row.timestamp_ms, row.step] as RunMetric),
  );
}

export function loadMetricHistory(
  control: Control,
  id: string,
  key: string,
  { offset, limit }: { offset: number; limit: number },
): Promise<RunMetric[]> {
  const page = sql`AND key = ${key} ORDER BY step, timestamp_ms, value LIMIT ${limit} OFFSET ${offset}`;
  return control.query("runs.loadHistory", selectPoints(id, page));
}

/**
 * Loads a run with all its metric points, for its record in the bucket. `isDeleted` is the run's
 * own flag here, even if its experiment is deleted.
 */
export async function loadWholeRun(
  control: Control,
  id: string,
): Promise<{ run: Run; metrics: RunMetric[] } | undefined> {
  const { found, metrics } = await control.transact("runs.loadWhole", {
    found: orm.select().from(runs).where(eq(runs.id, id)),
    metrics: selectPoints(id),
  });
  return found[0] && { run: found[0], metrics };
}

/** Stores a run that a restore has read. It is safe to repeat. */
export async function putRun(
  control: Control,
  run: Omit<Run, "metrics" | "pointCount">,
): Promise<void> {
  await control.query(
    "runs.restore",
    orm.insert(runs).values(run).onConflictDoUpdate({ target: runs.id, set: run }),
  );
}

/** Deletes some of the runs of purged experiments, and gives how many. */
export async function deletePurgedRuns(control: Control, limit: number): Promise<number> {
  const chosen = sql`(SELECT r.id AS value FROM experiments e CROSS JOIN runs r
    WHERE e.is_purged AND r.experiment_id = e.id ORDER BY r.id LIMIT ${limit})`;
  const { deleted } = await control.transact("runs.deletePurged", {
    records: dropRecords(sql`SELECT ${CATALOG.runs} || value FROM ${chosen}`),
    files: condemnFiles(chosen),
    points: sql`DELETE FROM run_metrics WHERE run_id IN ${chosen}`,
    deleted: sql`DELETE FROM runs WHERE id IN ${chosen} RETURNING 1`,
  });
  return deleted.length;
}
