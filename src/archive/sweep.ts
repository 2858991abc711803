import { CALLS_AT_ONCE } from "../bucket/bucket.ts";
import { chunksOf } from "../model/lists.ts";
import { reportDamage } from "../read/damage.ts";
import { loadLiveObjects } from "../store/ledger/damage.ts";
import { type Condemned, condemnAbandoned, forgetObjects } from "../store/ledger/objects.ts";
import type { Storage } from "../store/storage.ts";
import { listSpentTombstones, markTombstones } from "../store/volume/packs/tombstones.ts";

const MAX_OBJECTS = 2000;
const MAX_TOMBSTONES = 200;
const MAX_UNSURE_FAMILIES = 30;

/**
 * Deletes what this database condemned, and never what only a listing of the bucket shows. Gives
 * whether there is more. An object that cannot be deleted holds up no other.
 */
export async function sweepObjects(storage: Storage, abandonedBeforeMs: number): Promise<boolean> {
  const { ledger, volume, archive } = storage;
  const condemned = await withoutSuspects(
    storage,
    await condemnAbandoned(ledger, abandonedBeforeMs, MAX_OBJECTS),
  );
  const gone: number[] = [];
  const failures: unknown[] = [];
  for (const own of Map.groupBy(condemned, ({ archiveUrl }) => archiveUrl).values()) {
    for (const group of chunksOf(own, CALLS_AT_ONCE)) {
      const results = await Promise.allSettled(group.map((object) => remove(storage, object)));
      const failed = results.filter((result) => result.status === "rejected");
      failures.push(...failed.map(({ reason }) => reason));
      gone.push(...results.flatMap((each) => (each.status === "fulfilled" ? each.value : [])));
      if (failed.length === CALLS_AT_ONCE) break;
    }
  }
  await forgetObjects(ledger, gone);
  if (failures.length > 0) throw failures[0];

  const spent = await listSpentTombstones(volume, abandonedBeforeMs, MAX_TOMBSTONES);
  for (const tombstone of spent) await archive.delete(tombstone);
  await markTombstones(volume, spent, "removed", abandonedBeforeMs);
  return gone.length === MAX_OBJECTS || spent.length === MAX_TOMBSTONES;
}

/**
 * A database that was rolled back has forgotten that an upload took the place of what it calls
 * live. So an upload that nobody settled is kept unless the live objects of its family are there.
 */
async function withoutSuspects(storage: Storage, condemned: Condemned[]): Promise<Condemned[]> {
  const isUnsure = ({ isSettled, kind }: Condemned): boolean => !isSettled && kind !== "file";
  const families = [...new Set(condemned.filter(isUnsure).map(({ family }) => family))];
  const suspects = new Set(families.slice(MAX_UNSURE_FAMILIES));
  for (const live of await loadLiveObjects(
    storage.ledger,
    families.slice(0, MAX_UNSURE_FAMILIES),
  )) {
    if (live.damage?.kind !== "missing" && (await storage.archive.has(live))) continue;
    suspects.add(live.family);
    await reportDamage(storage, live, { kind: "missing" });
  }
  return condemned.filter((object) => !(isUnsure(object) && suspects.has(object.family)));
}

/** Gives the object's ID if its row can go too. */
async function remove({ archive }: Storage, object: Condemned): Promise<number[]> {
  await archive.delete(object);
  // An upload that may yet land keeps its row, and is deleted again later.
  return object.isFinal ? [object.id] : [];
}
