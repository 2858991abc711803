import { Fault } from "../fault.ts";
import { runsWithin } from "../group.ts";
import type { Services } from "../services.ts";
import { decompressIfSound } from "../store/compression.ts";
import {
  type LiveObject,
  listToCheck,
  noteDamage,
  noteMended,
  renewDamagedRecords,
} from "../store/damage.ts";
import type { Damage } from "../store/schema.ts";
import { CALLS_AT_ONCE } from "./bucket.ts";

const OBJECTS_PER_CHECK = 24;

/**
 * Records that an object is missing or damaged, so that the status names it, and gives the fault
 * for its reader. Undefined if a pass has replaced the object, and the reader should look again.
 */
export async function reportDamage(
  { db, archive }: Services,
  object: LiveObject,
  damage: Damage,
): Promise<Fault | undefined> {
  if (object.damage?.kind !== damage.kind) {
    if (!(await noteDamage(db, object.objectId, damage))) return undefined;
    // The other traces in the same pack then need no call of their own.
    object.damage = damage;
  }
  return new Fault("lost", archive.explain(object, damage));
}

/** Undefined for an object that came back with all its bytes. */
export function damageOf(bytes: Buffer | undefined, expectedSize: number): Damage | undefined {
  if (bytes === undefined) return { kind: "missing" };
  return bytes.length === expectedSize ? undefined : { kind: "damaged" };
}

/**
 * Checks that the bucket answers, that the next few objects after `afterId` are there in full, and
 * whether damaged ones have been mended. Gives the ID after which the next check goes on.
 */
export async function checkBucket(services: Services, afterId: number): Promise<number> {
  const { db, archive } = services;
  const archiveUrl = archive.url;
  const { damaged, next } = await listToCheck(db, {
    archiveUrl,
    afterId,
    limit: OBJECTS_PER_CHECK,
  });
  // Asking for an object that does not exist still tries the address, the bucket and the keys.
  if (next.length === 0) await archive.has({ archiveUrl, path: "none" });
  let hasFoundAny = false;
  for (const group of runsWithin([...next, ...damaged], CALLS_AT_ONCE, () => 1)) {
    const found = await Promise.all(group.map((object) => check(services, object)));
    hasFoundAny ||= found.includes(true);
  }
  if (hasFoundAny) await renewDamagedRecords(db);
  return next[OBJECTS_PER_CHECK - 1]?.objectId ?? 0;
}

/** Gives whether the object is missing or damaged. */
async function check(services: Services, object: LiveObject): Promise<boolean> {
  const damage = await findDamage(services, object);
  if (damage) await reportDamage(services, object, damage);
  else if (object.damage) await noteMended(services.db, object.objectId);
  return damage !== undefined;
}

async function findDamage({ archive }: Services, object: LiveObject): Promise<Damage | undefined> {
  const lastByte = object.size > 0 ? { offset: object.size - 1, length: 1 } : undefined;
  const damage = damageOf(await archive.get(object, lastByte), lastByte?.length ?? 0);
  const range = object.damage?.range;
  if (damage !== undefined || range === undefined) return damage;
  const members = await archive.get(object, range);
  return members && decompressIfSound("gzip", members) ? undefined : { kind: "damaged", range };
}
