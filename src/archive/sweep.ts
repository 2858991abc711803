import { runsWithin } from "../group.ts";
import type { Services } from "../services.ts";
import { type Condemned, condemnAbandoned, forgetObjects, isLive } from "../store/objects.ts";
import { listSpentTombstones, markTombstonesRemoved } from "../store/tombstones.ts";

const MAX_OBJECTS = 2000;
const MAX_TOMBSTONES = 200;
/** A Worker has this many connections. */
const AT_ONCE = 6;

/**
 * Deletes what this database condemned, and never what only a listing of the bucket shows. True if
 * there is more. An object that cannot be deleted holds up no other.
 */
export async function sweepObjects(
  services: Services,
  abandonedBeforeMs: number,
): Promise<boolean> {
  const { db, archive } = services;
  const condemned = await condemnAbandoned(db, abandonedBeforeMs, MAX_OBJECTS);
  const gone: number[] = [];
  const failures: unknown[] = [];
  for (const own of Map.groupBy(condemned, ({ archiveUrl }) => archiveUrl).values()) {
    for (const run of runsWithin(own, AT_ONCE, () => 1)) {
      const results = await Promise.allSettled(run.map((object) => remove(services, object)));
      const failed = results.filter((result) => result.status === "rejected");
      failures.push(...failed.map(({ reason }) => reason));
      gone.push(...results.flatMap((each) => (each.status === "fulfilled" ? each.value : [])));
      if (failed.length === AT_ONCE) break;
    }
  }
  await forgetObjects(db, gone);
  if (failures.length > 0) throw failures[0];

  const spent = await listSpentTombstones(db, abandonedBeforeMs, MAX_TOMBSTONES);
  for (const tombstone of spent) await archive.delete(tombstone);
  await markTombstonesRemoved(db, spent, abandonedBeforeMs);
  return gone.length === MAX_OBJECTS || spent.length === MAX_TOMBSTONES;
}

/** Gives the object's ID if its row can go too. */
async function remove({ db, archive }: Services, object: Condemned): Promise<number[]> {
  const { liveUrl: archiveUrl, livePath: path } = object;
  // A database that was rolled back has forgotten that this upload replaced the one it calls live.
  const isSuspect = archiveUrl !== null && path !== null && !path.startsWith("files/");
  if (isSuspect && !(await archive.has({ archiveUrl, path }))) {
    if (await isLive(db, object.family, path)) throw archive.missing({ archiveUrl, path });
    // Another pass has just replaced it, so the next one looks again.
    return [];
  }
  await archive.delete(object);
  // An upload that may yet land keeps its row, and is deleted again later.
  return object.isFinal ? [object.id] : [];
}
