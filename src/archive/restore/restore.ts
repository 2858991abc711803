import { Fault } from "../../fault.ts";
import { MiB } from "../../limits.ts";
import type { Services } from "../../services.ts";
import { CATALOG } from "../../store/records.ts";
import { TOMBSTONES } from "../../store/tombstones.ts";
import { LIST_SIZE } from "../bucket.ts";
import { Budget } from "../budget.ts";
import { familyOf, Unreadable } from "../format/common.ts";
import { restoreExperiment, restorePrices, restoreRun, restoreTombstone } from "./catalog.ts";
import type { Found } from "./found.ts";
import { restorePack } from "./pack.ts";
import { type Progress, RESTORE } from "./progress.ts";

const BUDGET = { calls: 700, bytes: 96 * MiB };
const MAX_PROBLEMS = 100;

/** Each may rely on those before. Packs are under experiments' IDs, which sort before the rest. */
const STAGES: { prefix: string; family: RegExp; restore(found: Found): Promise<void> }[] = [
  { prefix: TOMBSTONES, family: /./, restore: restoreTombstone },
  { prefix: CATALOG.experiments, family: /./, restore: restoreExperiment },
  { prefix: CATALOG.runs, family: /./, restore: restoreRun },
  { prefix: CATALOG.prices, family: /./, restore: restorePrices },
  { prefix: "", family: /^\d+\/\d{4}-\d\d-\d\d\/[^/]+$/, restore: restorePack },
];

export type RestoreReport = Progress & { more: boolean };

/** Begins to rebuild the database from an archive, or goes on with that. Safe to repeat. */
export async function restore(services: Services, from: string): Promise<RestoreReport> {
  const underWay = await RESTORE.load(services.db);
  if (underWay !== undefined && underWay.from !== from) {
    throw new Fault("invalid", `The restore from ${underWay.from} must finish first.`);
  }
  // An archive that cannot be listed must not leave the passes waiting for a restore.
  if (underWay === undefined) await services.archive.list(from, TOMBSTONES, "");
  const counts = { experiments: 0, runs: 0, packs: 0, traces: 0 };
  return advance(services, underWay ?? { from, stage: 0, after: "", ...counts, problems: [] });
}

export async function continueRestore(services: Services): Promise<void> {
  const underWay = await RESTORE.load(services.db);
  if (underWay !== undefined) await advance(services, underWay);
}

async function advance(services: Services, progress: Progress): Promise<RestoreReport> {
  const { db, archive } = services;
  const budget = new Budget(services, BUDGET);
  const complain = ({ message }: Unreadable): void => {
    if (progress.problems.length < MAX_PROBLEMS) progress.problems.push(message);
  };
  await RESTORE.save(db, progress);
  for (let stage = STAGES[progress.stage]; stage; stage = STAGES[progress.stage]) {
    const keys = await archive.list(progress.from, stage.prefix, progress.after);
    const own = keys.filter((key) => stage.prefix !== "" || key < ":");
    const isLastPage = own.length < LIST_SIZE;
    const families = [...Map.groupBy(own, familyOf)];
    // The next page may have more of the last.
    for (const [family, paths] of isLastPage || families.length === 1
      ? families
      : families.slice(0, -1)) {
      if (budget.isSpent) return { ...progress, more: true };
      try {
        const found = { ...services, family, paths, progress, budget, complain };
        if (stage.family.test(family)) await stage.restore(found);
      } catch (error) {
        if (error instanceof Unreadable) complain(error);
        else {
          // Waiting would not mend a refusal.
          if (error instanceof Fault && error.kind !== "unavailable") await RESTORE.clear(db);
          throw error;
        }
      }
      progress.after = paths.at(-1) as string;
      await RESTORE.save(db, progress);
    }
    if (isLastPage) Object.assign(progress, { stage: progress.stage + 1, after: "" });
  }
  await RESTORE.clear(db);
  return { ...progress, more: false };
}
