import { and, eq, inArray, type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { limits } from "../../../model/limits.ts";
import { inOrder } from "../../../model/lists.ts";
import { ARCHIVE_NOW_TAG } from "../../../model/trace-keys.ts";
import { CATALOG, touchRecords } from "../../ledger/records.ts";
import { boundRows, list } from "../../sql/bound.ts";
import { Columns, keysOf } from "../../sql/columns.ts";
import type { Control } from "../../sql/database.ts";
import { explain } from "../../sql/errors.ts";
import { RAISE_RULES_VERSION } from "../../sql/state.ts";
import { orm, type Row } from "../../sql/steps.ts";
import { lastSeenRules } from "../rules.ts";
import { experiments, experimentTags } from "../tables.ts";

export type ExperimentTag = typeof experimentTags.$inferSelect;
export type Experiment = typeof experiments.$inferSelect & { tags: ExperimentTag[] };

export function experimentNotFound(id: number): Fault {
  return new Fault("notFound", `No experiment with ID ${id} exists.`);
}

export function experimentNotActive(id: number): Fault {
  return new Fault("notFound", `No experiment with ID ${id} exists, or it has been deleted.`);
}

/**
 * Gives the ID if its experiment meets the condition. Otherwise it gives -1, so that the write
 * fails on its foreign key.
 */
export function experimentIdIf(id: number, condition: SQL): SQL {
  return sql`coalesce((SELECT id FROM experiments WHERE id = ${id} AND ${condition}), -1)`;
}

/** For a `catch` around a write of a row that refers to this experiment. */
export function explainNoExperiment(id: number): (error: unknown) => never {
  return explain(["FOREIGN KEY"], () => experimentNotActive(id));
}

function explainNameTaken(name: string | undefined): (error: unknown) => never {
  return explain(
    ["experiments.name"],
    () => new Fault("exists", `An experiment named '${name}' already exists.`),
  );
}

export function touchExperiments(where: SQL): SQL {
  return touchRecords(sql`SELECT ${CATALOG.experiments} || id FROM experiments WHERE ${where}`);
}

/**
 * Touches the experiment's record, except for the archive-now tag. That tag is a one-time request,
 * so the record leaves it out.
 */
function touchForTag({ experimentId, key }: Pick<ExperimentTag, "experimentId" | "key">): SQL[] {
  return key === ARCHIVE_NOW_TAG ? [] : [touchExperiments(sql`id = ${experimentId}`)];
}

/** Sets tags on the experiment that meets the condition. */
export function insertTags(where: SQL, tags: Omit<ExperimentTag, "experimentId">[]): SQL {
  return sql`INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value, set_ms)
    SELECT id, tag.* FROM experiments CROSS JOIN ${boundRows(tags, "key", "value", "setMs")} tag WHERE ${where}`;
}

export async function createExperiment(
  control: Control,
  experiment: Pick<Experiment, "name" | "artifactLocation" | "createdMs">,
  tags: { key: string; value: string }[],
): Promise<number> {
  const { name, createdMs } = experiment;
  const { created } = await control
    .transact("experiments.create", {
      created: orm
        .insert(experiments)
        .values({ ...experiment, updatedMs: createdMs })
        .returning(),
      tags: insertTags(
        sql`name = ${name}`,
        tags.map((tag) => ({ ...tag, setMs: createdMs })),
      ),
      touch: touchExperiments(sql`name = ${name}`),
    })
    .catch(explainNameTaken(name));
  const id = created[0]?.id as number;
  lastSeenRules(control).experiments.add(id);
  return id;
}

/** Deleting an experiment that is deleted already does not put off its purge. */
export async function updateExperiment(
  control: Control,
  id: number,
  change: Partial<Pick<Experiment, "name" | "isDeleted" | "policy" | "updatedMs">>,
): Promise<void> {
  const { isDeleted, updatedMs } = change;
  const deletedMs =
    isDeleted === undefined
      ? undefined
      : isDeleted
        ? sql`coalesce(deleted_ms, ${updatedMs})`
        : null;
  const isIt = sql`id = ${id} AND NOT is_purged`;
  const { updated } = await control
    .transact("experiments.update", {
      updated: orm
        .update(experiments)
        .set({ ...change, deletedMs })
        .where(isIt)
        .returning({ id: experiments.id }),
      touch: touchExperiments(isIt),
      rules: "isDeleted" in change || "policy" in change ? RAISE_RULES_VERSION : [],
    })
    .catch(explainNameTaken(change.name));
  if (updated.length > 0) return;
  if (isDeleted === undefined) throw experimentNotFound(id);
  throw new Fault("notFound", `No experiment with ID ${id} exists, or it has been purged.`);
}

/**
 * Ends the time in which deleted experiments can be restored, and frees their names. Their traces
 * and runs are deleted from then on, a step at a time. Gives the state of every experiment.
 */
export async function markPurged(
  control: Control,
  which: { id: number } | { deletedUntilMs: number },
): Promise<Pick<Experiment, "id" | "isPurged">[]> {
  const isChosen = sql`is_deleted AND NOT is_purged
    AND ${"id" in which ? sql`id = ${which.id}` : sql`deleted_ms <= ${which.deletedUntilMs}`}`;
  const chosen = sql`(SELECT id FROM experiments WHERE ${isChosen})`;
  const { all } = await control.transact("experiments.purge", {
    touch: touchExperiments(isChosen),
    tags: sql`DELETE FROM experiment_tags WHERE experiment_id IN ${chosen}`,
    // Keys have no index by experiment, so the first condition spares most passes a scan.
    keys: sql`DELETE FROM api_keys WHERE EXISTS ${chosen} AND experiment_id IN ${chosen}`,
    purge: sql`UPDATE experiments SET is_purged = true, name = 'purged ' || lower(hex(randomblob(16))),
      artifact_location = NULL, policy = NULL WHERE ${isChosen}`,
    all: orm.select({ id: experiments.id, isPurged: experiments.isPurged }).from(experiments),
  });
  return all;
}

export async function getExperiment(control: Control, id: number): Promise<Experiment> {
  const [experiment] = await findExperiments(control, eq(experiments.id, id));
  if (experiment === undefined || experiment.isPurged) throw experimentNotFound(id);
  return experiment;
}

export async function getExperimentByName(control: Control, name: string): Promise<Experiment> {
  const [experiment] = await findExperiments(
    control,
    sql`name = ${name} AND ${control.reaches(sql`id`)}`,
  );
  if (experiment === undefined) throw new Fault("notFound", `No experiment is named '${name}'.`);
  return experiment;
}

/** Loads experiments in the order of the IDs, purged ones included. */
export async function loadExperiments(control: Control, ids: number[]): Promise<Experiment[]> {
  return inOrder(ids, await findExperiments(control, sql`id IN ${list(ids)}`), ({ id }) => id);
}

/** The IDs of all experiments, purged ones included. */
export async function listExperimentIds(control: Control): Promise<number[]> {
  const all = orm.select({ id: experiments.id }).from(experiments);
  return (await control.query("experiments.listIds", all)).map(({ id }) => id);
}

/** Every experiment that is not purged, each with only these of its tags. */
export function listExperiments(control: Control, tagKeys: string[]): Promise<Experiment[]> {
  return findExperiments(control, sql`NOT is_purged`, inArray(experimentTags.key, tagKeys));
}

const columns = new Columns(experiments, keysOf(experiments));
const tagColumns = new Columns(experimentTags, keysOf(experimentTags));

/** The experiment `t` and its tags as one value, which `unpackExperiment` reads. */
export const PACKED_EXPERIMENT = sql`json_array(${columns.pack("t")}, json((
  SELECT json_group_array(${tagColumns.pack("tag")} ORDER BY tag.key)
  FROM experiment_tags tag WHERE tag.experiment_id = t.id)))`;

export function unpackExperiment({ packed }: Row): Experiment {
  const [own, tags] = JSON.parse(packed as string);
  return { ...columns.fromPacked(own), tags: tags.map(tagColumns.fromPacked) };
}

async function findExperiments(
  control: Control,
  where: SQL,
  whichTags?: SQL,
): Promise<Experiment[]> {
  const rows = await control.query(
    "experiments.load",
    orm
      .select({ experiment: experiments, tag: experimentTags })
      .from(experiments)
      .leftJoin(experimentTags, and(eq(experimentTags.experimentId, experiments.id), whichTags))
      .where(where)
      .orderBy(experimentTags.key),
  );
  return Array.from(Map.groupBy(rows, ({ experiment }) => experiment.id).values(), (own) => ({
    ...(own[0] as (typeof rows)[number]).experiment,
    tags: own.flatMap(({ tag }) => tag ?? []),
  }));
}

export async function setExperimentTag(control: Control, tag: ExperimentTag): Promise<void> {
  const { experimentId, key, value, setMs } = tag;
  const { stored } = await control
    .transact("experiments.setTag", {
      stored: sql`INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value, set_ms)
        SELECT ${experimentIdIf(experimentId, sql`NOT is_purged`)}, ${key}, ${value}, ${setMs}
        WHERE (SELECT count(*) FROM experiment_tags WHERE experiment_id = ${experimentId} AND key <> ${key})
          < ${limits.tagsOfExperiment} RETURNING 1`,
      touch: touchForTag(tag),
    })
    .catch(explainNoExperiment(experimentId));
  if (stored.length > 0) return;
  throw new Fault("invalid", `An experiment may have at most ${limits.tagsOfExperiment} tags.`);
}

/**
 * Gives false if there was no such tag. With `setMs`, a tag that was set again since is left alone.
 */
export async function deleteExperimentTag(
  control: Control,
  tag: { experimentId: number; key: string; setMs?: number },
): Promise<boolean> {
  const { deleted } = await control.transact("experiments.deleteTag", {
    deleted: sql`DELETE FROM experiment_tags WHERE experiment_id = ${tag.experimentId} AND key = ${tag.key}
      AND set_ms = coalesce(${tag.setMs ?? null}, set_ms) RETURNING 1`,
    touch: touchForTag(tag),
  });
  return deleted.length > 0;
}
