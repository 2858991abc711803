import { sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import type { Control } from "../../sql/database.ts";
import { explain } from "../../sql/errors.ts";
import { RAISE_RULES_VERSION } from "../../sql/state.ts";
import { orm } from "../../sql/steps.ts";
import { experiments } from "../tables.ts";
import { type Experiment, insertTags, touchExperiments } from "./experiments.ts";

/**
 * Stores an experiment that a restore has read. It is safe to repeat. If another experiment has its
 * ID or its name, it refuses rather than mix the two. `isInCatalog` is false if only a manifest had
 * it.
 */
export async function putExperiment(
  control: Control,
  { tags, ...row }: Experiment,
  isInCatalog: boolean,
): Promise<void> {
  const isIt = sql`id = ${row.id} AND created_ms = ${row.createdMs}`;
  const clash = (): Fault =>
    new Fault(
      "exists",
      `The archive's experiment ${row.id}, '${row.name}', has the ID or the name of another in this ` +
        "database. Restore into an empty database.",
    );
  const { stored } = await control
    .transact("experiments.restore", {
      stored: orm
        .insert(experiments)
        .values(row)
        .onConflictDoUpdate({ target: experiments.id, set: row, setWhere: sql`id = 0 OR ${isIt}` })
        .returning({ id: experiments.id }),
      oldTags: sql`DELETE FROM experiment_tags WHERE experiment_id = (SELECT id FROM experiments WHERE ${isIt})`,
      tags: insertTags(isIt, tags),
      touch: isInCatalog ? [] : touchExperiments(isIt),
      rules: RAISE_RULES_VERSION,
    })
    .catch(explain(["experiments.name"], clash));
  if (stored.length === 0) throw clash();
}
