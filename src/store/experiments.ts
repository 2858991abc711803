import { eq, type SQL, sql } from "drizzle-orm";
import { ARCHIVE_NOW_TAG } from "../archive/policy.ts";
import { Fault } from "../fault.ts";
import { inOrder } from "../group.ts";
import { limits } from "../limits.ts";
import { type Database, violates } from "./database.ts";
import { CATALOG, touchSql } from "./records.ts";
import { experiments, experimentTags } from "./schema.ts";
import { touchRules } from "./state.ts";

export type ExperimentTag = typeof experimentTags.$inferSelect;
export type Experiment = typeof experiments.$inferSelect & { tags: ExperimentTag[] };

export function experimentNotFound(id: number): Fault {
  return new Fault("notFound", `No experiment with ID ${id} exists.`);
}

export function experimentNotActive(id: number): Fault {
  return new Fault("notFound", `No experiment with ID ${id} exists, or it has been deleted.`);
}

/** SQL for an experiment's ID that breaks a foreign key if the experiment is deleted or absent. */
export function activeExperiment(id: string, evenIfDeleted = "false"): string {
  return `coalesce((SELECT id FROM experiments WHERE id = ${id} AND (${evenIfDeleted} OR NOT is_deleted)), -1)`;
}

/** A handler for a failed write that used `activeExperiment`. */
export function explainNoExperiment(id: number): (error: unknown) => never {
  return (error) => {
    if (!violates(error, "FOREIGN KEY")) throw error;
    throw experimentNotActive(id);
  };
}

function explainNameTaken(name: string | undefined): (error: unknown) => never {
  return (error) => {
    if (!violates(error, "experiments.name")) throw error;
    throw new Fault("exists", `An experiment named '${name}' already exists.`);
  };
}

/** Archive-now is a request, which the experiment's record leaves out. */
function touchExperiment(db: Database, id: number, tagKey = ""): D1PreparedStatement {
  const family = `SELECT '${CATALOG.experiments}' || id FROM experiments WHERE id = ?1 AND ?2 <> '${ARCHIVE_NOW_TAG}'`;
  return db.statement(touchSql(family), id, tagKey);
}

export async function createExperiment(
  db: Database,
  {
    name,
    artifactLocation,
    createdMs,
  }: Pick<Experiment, "name" | "artifactLocation" | "createdMs">,
  tags: [key: string, value: string][],
): Promise<number> {
  const [[created]] = await db
    .batch([
      db.statement(
        `INSERT INTO experiments (name, artifact_location, created_ms, updated_ms)
       VALUES (?1, ?2, ?3, ?3) RETURNING id`,
        name,
        artifactLocation,
        createdMs,
      ),
      db.statement(
        `INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value, set_ms)
         SELECT e.id, tag.value ->> 0, tag.value ->> 1, e.created_ms
         FROM experiments e CROSS JOIN json_each(?2) tag WHERE e.name = ?1`,
        name,
        JSON.stringify(tags),
      ),
      db.statement(
        touchSql(`SELECT '${CATALOG.experiments}' || id FROM experiments WHERE name = ?1`),
        name,
      ),
    ])
    .catch(explainNameTaken(name));
  return created?.id as number;
}

export async function renameExperiment(
  db: Database,
  id: number,
  name: string,
  nowMs: number,
): Promise<void> {
  const sql =
    "UPDATE experiments SET name = ?2, updated_ms = ?3 WHERE id = ?1 AND NOT is_purged RETURNING 1";
  const [updated] = await db
    .batch([db.statement(sql, id, name, nowMs), touchExperiment(db, id)])
    .catch(explainNameTaken(name));
  if (updated.length === 0) throw experimentNotFound(id);
}

/** Deleting an experiment again does not put off its purge. */
export async function markDeleted(
  db: Database,
  id: number,
  isDeleted: boolean,
  nowMs: number,
): Promise<void> {
  const [updated] = await db.batch([
    db.statement(
      `UPDATE experiments SET is_deleted = ?2, deleted_ms = iif(?2, coalesce(deleted_ms, ?3), NULL), updated_ms = ?3
       WHERE id = ?1 AND NOT is_purged RETURNING 1`,
      id,
      Number(isDeleted),
      nowMs,
    ),
    touchExperiment(db, id),
    touchRules(db),
  ]);
  if (updated.length > 0) return;
  throw new Fault("notFound", `No experiment with ID ${id} exists, or it has been purged.`);
}

/**
 * Ends the time in which deleted experiments can be restored, and frees their names. Their traces
 * and runs are deleted from then on, a step at a time.
 */
export async function markPurged(
  db: Database,
  which: { id: number } | { deletedUntilMs: number },
): Promise<void> {
  const chosen = `FROM experiments WHERE is_deleted AND NOT is_purged
    AND (id = ?1 ->> 'id' OR deleted_ms <= ?1 ->> 'deletedUntilMs')`;
  await db.batch(
    [
      touchSql(`SELECT '${CATALOG.experiments}' || id ${chosen}`),
      `DELETE FROM experiment_tags WHERE experiment_id IN (SELECT id ${chosen})`,
      `DELETE FROM api_keys WHERE EXISTS (SELECT 1 ${chosen}) AND experiment_id IN (SELECT id ${chosen})`,
      `UPDATE experiments SET is_purged = true, name = 'purged ' || lower(hex(randomblob(16))),
         artifact_location = NULL, policy = NULL WHERE id IN (SELECT id ${chosen})`,
    ].map((sql) => db.statement(sql, JSON.stringify(which))),
  );
}

export async function setPolicy(
  db: Database,
  id: number,
  policy: Experiment["policy"],
): Promise<void> {
  const sql = "UPDATE experiments SET policy = ?2 WHERE id = ?1 AND NOT is_purged RETURNING 1";
  const [updated] = await db.batch([
    db.statement(sql, id, policy && JSON.stringify(policy)),
    touchExperiment(db, id),
    touchRules(db),
  ]);
  if (updated.length === 0) throw experimentNotFound(id);
}

export async function getExperiment(db: Database, id: number): Promise<Experiment> {
  const [experiment] = await findExperiments(db, eq(experiments.id, id));
  if (experiment === undefined || experiment.isPurged) throw experimentNotFound(id);
  return experiment;
}

export async function getExperimentByName(db: Database, name: string): Promise<Experiment> {
  const [experiment] = await findExperiments(db, eq(experiments.name, name));
  if (experiment !== undefined && experiment.id === (db.confinedTo ?? experiment.id))
    return experiment;
  throw new Fault("notFound", `No experiment is named '${name}'.`);
}

/** In the order asked for, purged ones included. */
export async function loadExperiments(db: Database, ids: number[]): Promise<Experiment[]> {
  const where = sql`${experiments.id} IN (SELECT value FROM json_each(${JSON.stringify(ids)}))`;
  return inOrder(ids, await findExperiments(db, where), ({ id }) => id);
}

async function findExperiments(db: Database, where: SQL): Promise<Experiment[]> {
  const rows = await db.orm((orm) =>
    orm
      .select({ experiment: experiments, tag: experimentTags })
      .from(experiments)
      .leftJoin(experimentTags, eq(experimentTags.experimentId, experiments.id))
      .where(where)
      .orderBy(experimentTags.key),
  );
  return Array.from(Map.groupBy(rows, ({ experiment }) => experiment.id).values(), (own) => ({
    ...(own[0] as (typeof rows)[number]).experiment,
    tags: own.flatMap(({ tag }) => tag ?? []),
  }));
}

export async function setExperimentTag(db: Database, tag: ExperimentTag): Promise<void> {
  const { experimentId, key, value, setMs } = tag;
  const upsert = `
    INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value, set_ms) 
    SELECT coalesce((SELECT id FROM experiments WHERE id = ?1 AND NOT is_purged), -1), ?2, ?3, ?4
    WHERE ${limits.tagsOfExperiment} > (SELECT count(*) FROM experiment_tags WHERE experiment_id = ?1 AND key <> ?2)
    RETURNING 1`;
  const [stored] = await db
    .batch([
      db.statement(upsert, experimentId, key, value, setMs),
      touchExperiment(db, experimentId, key),
    ])
    .catch(explainNoExperiment(experimentId));
  if (stored.length > 0) return;
  throw new Fault("invalid", `An experiment may have at most ${limits.tagsOfExperiment} tags.`);
}

/** False if there was no such tag. With `setMs`, a tag that was set again since is left alone. */
export async function deleteExperimentTag(
  db: Database,
  { experimentId, key, setMs }: { experimentId: number; key: string; setMs?: number },
): Promise<boolean> {
  const [deleted] = await db.batch([
    db.statement(
      `DELETE FROM experiment_tags WHERE experiment_id = ?1 AND key = ?2 AND set_ms = coalesce(?3, set_ms)
       RETURNING 1`,
      experimentId,
      key,
      setMs ?? null,
    ),
    touchExperiment(db, experimentId, key),
  ]);
  return deleted.length > 0;
}
