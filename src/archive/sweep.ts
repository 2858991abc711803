import { runsWithin } from "../group.ts";
import type { Services } from "../services.ts";
import {
  type Condemned,
  condemnAbandoned,
  forgetObjects,
  loadLiveObjects,
} from "../store/objects.ts";
import { listSpentTombstones, markTombstonesRemoved } from "../store/tombstones.ts";
import { CALLS_AT_ONCE } from "./bucket.ts";
import { reportDamage } from "./damage.ts";

const MAX_OBJECTS = 2000;
const MAX_TOMBSTONES = 200;
const MAX_UNSURE_FAMILIES = 30;

/**
 * Deletes what this database condemned, and never what only a listing of the bucket shows. True if
 * there is more. An object that cannot be deleted holds up no other.
 */
export async function sweepObjects(
  services: Services,
  abandonedBeforeMs: number,
): Promise<boolean> {
  const { db, archive } = services;
  const condemned = await withoutSuspects(
    services,
    await condemnAbandoned(db, abandonedBeforeMs, MAX_OBJECTS),
  );
  const gone: number[] = [];
  const failures: unknown[] = [];
  for (const own of Map.groupBy(condemned, ({ archiveUrl }) => archiveUrl).values()) {
    for (const run of runsWithin(own, CALLS_AT_ONCE, () => 1)) {
      const results = await Promise.allSettled(run.map((object) => remove(services, object)));
      const failed = results.filter((result) => result.status === "rejected");
      failures.push(...failed.map(({ reason }) => reason));
      gone.push(...results.flatMap((each) => (each.status === "fulfilled" ? each.value : [])));
      if (failed.length === CALLS_AT_ONCE) break;
    }
  }
  await forgetObjects(db, gone);
  if (failures.length > 0) throw failures[0];

  const spent = await listSpentTombstones(db, abandonedBeforeMs, MAX_TOMBSTONES);
  for (const tombstone of spent) await archive.delete(tombstone);
  await markTombstonesRemoved(db, spent, abandonedBeforeMs);
  return gone.length === MAX_OBJECTS || spent.length === MAX_TOMBSTONES;
}

/**
 * A database that was rolled back has forgotten that an upload took the place of what it calls
 * live. So an upload that nobody settled is kept unless the live objects of its family are there.
 */
async function withoutSuspects(services: Services, condemned: Condemned[]): Promise<Condemned[]> {
  const isUnsure = ({ isSettled, kind }: Condemned): boolean => !isSettled && kind !== "file";
  const families = [...new Set(condemned.filter(isUnsure).map(({ family }) => family))];
  const suspects = new Set(families.slice(MAX_UNSURE_FAMILIES));
  for (const live of await loadLiveObjects(services.db, families.slice(0, MAX_UNSURE_FAMILIES))) {
    if (live.damage?.kind !== "missing" && (await services.archive.has(live))) continue;
    suspects.add(live.family);
    await reportDamage(services, live, { kind: "missing" });
  }
  return condemned.filter((object) => !(isUnsure(object) && suspects.has(object.family)));
}

/** Gives the object's ID if its row can go too. */
async function remove({ archive }: Services, object: Condemned): Promise<number[]> {
  await archive.delete(object);
  // An upload that may yet land keeps its row, and is deleted again later.
  return object.isFinal ? [object.id] : [];
}
