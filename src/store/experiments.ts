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

/** SQL for an experiment's ID that breaks a foreign key if the experiment is deleted or absent. */
export function activeExperiment(id: string): string {
  return `coalesce((SELECT id FROM experiments WHERE id = ${id} AND NOT is_deleted), -1)`;
}

/** A handler for a failed write that used `activeExperiment`. */
export function explainNoExperiment(id: number): (error: unknown) => never {
  return (error) => {
    if (!violates(error, "FOREIGN KEY")) throw error;
    throw new Fault("notFound", `No experiment with ID ${id} exists, or it has been deleted.`);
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

export async function updateExperiment(
  db: Database,
  id: number,
  change: Partial<Pick<Experiment, "name" | "isDeleted">> & { updatedMs: number },
): Promise<void> {
  const [updated] = await db
    .batch([
      db.statement(
        `UPDATE experiments SET name = coalesce(?2 ->> 'name', name), updated_ms = ?2 ->> 'updatedMs',
           is_deleted = coalesce(?2 ->> 'isDeleted', is_deleted) WHERE id = ?1 RETURNING 1`,
        id,
        JSON.stringify(change),
      ),
      touchExperiment(db, id),
    ])
    .catch(explainNameTaken(change.name));
  if (updated.length === 0) throw experimentNotFound(id);
}

export async function setPolicy(
  db: Database,
  id: number,
  policy: Experiment["policy"],
): Promise<void> {
  const sql = "UPDATE experiments SET policy = ?2 WHERE id = ?1 RETURNING 1";
  const [updated] = await db.batch([
    db.statement(sql, id, policy && JSON.stringify(policy)),
    touchExperiment(db, id),
    touchRules(db),
  ]);
  if (updated.length === 0) throw experimentNotFound(id);
}

export async function getExperiment(db: Database, id: number): Promise<Experiment> {
  const [experiment] = await findExperiments(db, eq(experiments.id, id));
  if (experiment === undefined) throw experimentNotFound(id);
  return experiment;
}

export async function getExperimentByName(db: Database, name: string): Promise<Experiment> {
  const [experiment] = await findExperiments(db, eq(experiments.name, name));
  if (experiment !== undefined && experiment.id === (db.confinedTo ?? experiment.id))
    return experiment;
  throw new Fault("notFound", `No experiment is named '${name}'.`);
}

/** In the order asked for. */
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
    INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value, set_ms) SELECT ?1, ?2, ?3, ?4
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
