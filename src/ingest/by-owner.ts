import { Fault } from "../model/fault.ts";
import { experimentNotActive } from "../store/control/experiments/experiments.ts";
import type { Rules } from "../store/control/rules.ts";
import { type Storage, type Volume, wasAborted } from "../store/storage.ts";
import { avoidingOwners, expectingOwner, loadOwners } from "../store/volume/traces/owners.ts";
import { withRules } from "../store/with-rules.ts";

/** How many items could not be written, by cause. */
export interface Refused {
  /** Their trace is in an experiment that the key may not write to. */
  foreign: number;
  /** Their trace is in a deleted experiment, with which they would be purged. */
  ofDeleted: number;
}

export function foreignTrace(traceId: string): Fault {
  return new Fault("forbidden", `Trace tr-${traceId} is in another experiment.`);
}

/**
 * Writes items that belong to traces. A new trace goes to `experimentId`, and one that exists stays in
 * its own experiment, its "owner". `write` is called for each owner, under the rules of that moment,
 * and must be safe to repeat.
 */
export function writeByOwner<T extends { traceId: string }>(
  storage: Storage,
  experimentId: number,
  items: T[],
  write: (volume: Volume, rules: Rules, owner: number, own: T[]) => Promise<void>,
): Promise<Refused> {
  const idsOf = (some: T[]): string[] => [...new Set(some.map(({ traceId }) => traceId))];
  async function attempt(volume: Volume, rules: Rules): Promise<Refused> {
    const refused = { foreign: 0, ofDeleted: 0 };
    const deleted = rules.deletedExperiments;
    const isActive = rules.experiments.has(experimentId) && !deleted.has(experimentId);

    // Looking up the owners takes a call, so we skip it unless there is a policy or the key is limited
    // to one experiment. The write itself aborts if it meets a trace of a deleted experiment.
    if (isActive && rules.policies.size === 0 && volume.confinedTo === undefined) {
      try {
        await write(
          deleted.size > 0 ? avoidingOwners(volume, idsOf(items), [...deleted]) : volume,
          rules,
          experimentId,
          items,
        );
        return refused;
      } catch (error) {
        if (deleted.size === 0 || !wasAborted(error)) throw error;
      }
    }

    const owners = await loadOwners(volume, idsOf(items));
    const byOwner = Map.groupBy(items, ({ traceId }) => owners.get(traceId) ?? experimentId);
    if (!isActive && byOwner.has(experimentId)) throw experimentNotActive(experimentId);
    for (const [owner, own] of byOwner) {
      if (owner !== (volume.confinedTo ?? owner)) refused.foreign += own.length;
      else if (deleted.has(owner)) refused.ofDeleted += own.length;
      else await write(expectingOwner(volume, idsOf(own), owner), rules, owner, own);
    }
    return refused;
  }
  return withRules(storage, attempt, experimentId);
}
