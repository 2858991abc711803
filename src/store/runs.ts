import { Fault } from "../fault.ts";
import { inOrder } from "../group.ts";
import { limits } from "../limits.ts";
import { BOUND_LIST, Columns } from "./columns.ts";
import { type Database, explainSize, type Row, violates } from "./database.ts";
import { activeExperiment, explainNoExperiment } from "./experiments.ts";
import { CATALOG, touchSql } from "./records.ts";
import { type DatasetInput, type MetricPoint, runs, type Texts } from "./schema.ts";

export const RUN_NAME_TAG = "mlflow.runName";

export type Run = typeof runs.$inferSelect;
export type Metric = [key: string, ...MetricPoint];

export interface RunChange {
  status?: string | undefined;
  endMs?: number | undefined;
  isDeleted?: boolean;
  /** Null deletes a tag. */
  tags?: Record<string, string | null>;
  params?: Texts;
  inputs?: Record<string, DatasetInput>;
  metrics?: Metric[];
}

const NEW_KEYS = ["id", "userId", "status", "startMs", "tags"] as const;
const newColumns = new Columns(runs, NEW_KEYS);
const columns = new Columns(runs, [
  ...NEW_KEYS,
  "experimentId",
  "endMs",
  "isDeleted",
  "params",
  "metrics",
  "pointCount",
  "inputs",
]);

/** A run of a deleted experiment counts as deleted, and comes back with it. */
export const RUN_IS_DELETED =
  "(t.is_deleted OR (SELECT is_deleted FROM experiments WHERE id = t.experiment_id))";

const SELECT = `
  SELECT ${columns.select("t")}, ${RUN_IS_DELETED} AS isGone FROM runs t WHERE id IN ${BOUND_LIST}`;

// In these, `?1` is the run's ID and `?2` the change.
const CHANGED_PARAM = `
  SELECT sent.key FROM runs t, json_each(?2, '$.params') sent, json_each(t.params) stored
  WHERE t.id = ?1 AND stored.key = sent.key AND stored.value <> sent.value`;
const MAY_CHANGE = `(?2 ->> 'isDeleted' IS NOT NULL OR (
  EXISTS (SELECT 1 FROM runs t WHERE id = ?1 AND NOT ${RUN_IS_DELETED})
  AND NOT EXISTS (${CHANGED_PARAM})))`;

const INSERT_METRICS = `
  INSERT OR IGNORE INTO run_metrics (run_id, key, value, timestamp_ms, step)
  SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2, '$.metrics')
  WHERE ${MAY_CHANGE}`;

const LATEST_METRICS = `
  SELECT json_group_object(sent.name, json((
    SELECT json_array(value, timestamp_ms, step) FROM run_metrics WHERE run_id = ?1 AND key = sent.name
    ORDER BY step DESC, timestamp_ms DESC, CAST(value AS REAL) DESC LIMIT 1)))
  FROM (SELECT DISTINCT value ->> 0 AS name FROM json_each(?2, '$.metrics')) sent`;

// `changes()` counts what `INSERT_METRICS` added, just before.
const UPDATE = `
  UPDATE runs SET
    status = coalesce(?2 ->> 'status', status),
    end_ms = coalesce(?2 ->> 'endMs', end_ms),
    is_deleted = coalesce(?2 ->> 'isDeleted', is_deleted),
    ${["tags", "params", "inputs"]
      .map((name) => `${name} = json_patch(${name}, coalesce(?2 -> '${name}', '{}'))`)
      .join()},
    point_count = point_count + changes(),
    metrics = json_patch(metrics, (${LATEST_METRICS}))
  WHERE id = ?1 AND ${MAY_CHANGE}`;

const explainTooLarge = explainSize("run", "A run's tags, parameters, metrics and inputs");

function explainTooManyPoints(error: unknown): never {
  if (!violates(error, "run_points")) throw error;
  throw new Fault("tooLarge", `A run may have at most ${limits.pointsOfRun} metric points.`);
}

function touchRun(db: Database, id: string): D1PreparedStatement {
  return db.statement(touchSql(`SELECT '${CATALOG.runs}' || id FROM runs WHERE id = ?1`), id);
}

export function inputsByKey(inputs: DatasetInput[]): Run["inputs"] {
  return Object.fromEntries(
    inputs.map((each) => [`${each.dataset.name} ${each.dataset.digest}`, each]),
  );
}

function selectRuns(db: Database, ids: string[]): D1PreparedStatement {
  return db.statement(`${SELECT} AND ${db.reaches("experiment_id")}`, JSON.stringify(ids));
}

function decode({ isGone, ...row }: Record<string, unknown>): Run {
  return { ...columns.decode(row), isDeleted: isGone === 1 };
}

function found(id: string, run: Run | undefined): Run {
  if (run === undefined) throw new Fault("notFound", `No run with ID '${id}' exists.`);
  return run;
}

/** In the order asked for, without those that do not exist. */
export async function loadRuns(db: Database, ids: string[]): Promise<Run[]> {
  return inOrder(ids, (await db.all(selectRuns(db, ids))).map(decode), ({ id }) => id);
}

export async function getRun(db: Database, id: string): Promise<Run> {
  return found(id, (await loadRuns(db, [id]))[0]);
}

export async function createRun(
  db: Database,
  run: Pick<Run, (typeof NEW_KEYS)[number] | "experimentId">,
): Promise<Run> {
  const [, created] = await db
    .batch([
      db.statement(
        `INSERT INTO runs (experiment_id, ${newColumns.names()})
         SELECT ${activeExperiment("?2")}, ${newColumns.fromJson("?1")}`,
        JSON.stringify(newColumns.encode(run)),
        run.experimentId,
      ),
      selectRuns(db, [run.id]),
      touchRun(db, run.id),
    ])
    .catch(explainNoExperiment(run.experimentId))
    .catch(explainTooLarge);
  return found(run.id, created.map(decode)[0]);
}

/** All of the change or none of it. Safe to repeat. Gives the run as it then is. */
export async function changeRun(db: Database, id: string, change: RunChange): Promise<Run> {
  const json = JSON.stringify(change);
  // A run never changes its experiment, so this need not be in the transaction.
  if (db.confinedTo !== undefined) await getRun(db, id);
  if (change.isDeleted === undefined) await db.checkRoom();
  const [[changedParam], , , stored] = await db
    .repeatable()
    .batch([
      db.statement(CHANGED_PARAM, id, json),
      db.statement(INSERT_METRICS, id, json),
      db.statement(UPDATE, id, json),
      selectRuns(db, [id]),
      touchRun(db, id),
    ])
    .catch(explainTooManyPoints)
    .catch(explainTooLarge);
  const run = found(id, stored.map(decode)[0]);
  if (run.isDeleted && change.isDeleted === undefined) {
    throw new Fault("invalid", `Run ${id} is deleted, and cannot change until it is restored.`);
  }
  if (changedParam !== undefined) {
    throw new Fault(
      "invalid",
      `The parameter '${changedParam.key}' of run ${id} has another value, and cannot change.`,
    );
  }
  return run;
}

const SELECT_POINTS = "SELECT key, value, timestamp_ms, step FROM run_metrics";

function asMetric(row: Row): Metric {
  return Object.values(row) as Metric;
}

export async function loadMetricHistory(
  db: Database,
  id: string,
  key: string,
  { offset, limit }: { offset: number; limit: number },
): Promise<Metric[]> {
  const rows = await db.all(
    db.statement(
      `${SELECT_POINTS} WHERE run_id = ?1 AND key = ?2
       ORDER BY step, timestamp_ms, value LIMIT ?3 OFFSET ?4`,
      id,
      key,
      limit,
      offset,
    ),
  );
  return rows.map(asMetric);
}

/** With its own deleted flag, whatever its experiment's is. */
export async function loadWholeRun(
  db: Database,
  id: string,
): Promise<{ run: Run; metrics: Metric[] } | undefined> {
  const [[row], points] = await db.batch([
    selectRuns(db, [id]),
    db.statement(`${SELECT_POINTS} WHERE run_id = ?1`, id),
  ]);
  return row && { run: columns.decode(row), metrics: points.map(asMetric) };
}
