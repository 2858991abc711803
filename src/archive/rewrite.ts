import { sumOf } from "../group.ts";
import type { Services } from "../services.ts";
import { loadWinners } from "../store/backlog.ts";
import { beginPack, cancelUpload, type ObjectLocation, type Upload } from "../store/objects.ts";
import { commitRewrite, dropPack, loadPack } from "../store/packs.ts";
import type { Version } from "../store/records.ts";
import { archivedRanges, loadForManifest } from "../store/traces.ts";
import type { ByteRange } from "./bucket.ts";
import { damageOf, reportDamage } from "./damage.ts";
import { describePack } from "./describe.ts";
import { PACK_EXTENSION, versionPath } from "./format/common.ts";
import { holesBetween, located } from "./holes.ts";

/**
 * Writes a pack's manifest again from D1, and the pack too if traces in it have been deleted. Gives
 * roughly how many bytes that took.
 */
export async function rewritePack(
  services: Services,
  version: Version,
  manifest: ObjectLocation & { id: number },
): Promise<number> {
  const { db, archive, lease } = services;
  const { family, changes } = version;
  const old = await loadPack(db, family);
  const shares = (old ? await loadForManifest(db, old.traceKeys) : [])
    .map((trace) => ({
      trace,
      ranges: archivedRanges(trace).filter(({ packId }) => packId === old?.id),
    }))
    .filter(({ ranges }) => ranges.length > 0);
  if (old === undefined || shares.length === 0) {
    await dropPack(db, family);
    await cancelUpload(db, manifest.id);
    return 0;
  }

  const kept = shares.flatMap(({ ranges }) => ranges).sort((a, b) => a.offset - b.offset);
  const uploads: Upload[] = [];
  let pack: ObjectLocation = old;
  let { holes } = old;
  // A damaged pack stays as it is until it is mended. Its manifest can still lose deleted traces.
  if (sumOf(kept, ({ length }) => length) < old.size && old.damage === null) {
    lease.take(2 * old.size);
    const whole = await archive.get(old);
    const damage = damageOf(whole, old.size);
    if (damage) {
      // If another pass has replaced the pack, the commit below fails.
      await reportDamage(services, old, damage);
    } else {
      pack = { archiveUrl: old.archiveUrl, path: versionPath(family, PACK_EXTENSION) };
      holes = holesBetween(kept);
      const id = await beginPack(db, manifest.id, pack.path);
      if (id === undefined) {
        await cancelUpload(db, manifest.id);
        return 0;
      }
      const rest = keepOnly(
        whole as Buffer,
        kept.map((range) => located(range, old.holes)),
      );
      uploads.push({ id, size: rest.length });
      await archive.put(pack, rest);
    }
  }

  const revisions = shares.flatMap(({ trace, ranges }) =>
    ranges.map(({ first, last }): [number, number, number] => [trace.key, first, last]),
  );
  const winners = Map.groupBy(await loadWinners(db, revisions), (span) => span.traceKey);
  const packed = shares.map(({ trace, ranges }) => ({
    trace,
    ranges: ranges.map((range) => located(range, holes)),
    winners: winners.get(trace.key) ?? [],
  }));
  const description = await describePack(db, pack, packed, changes);
  await archive.put(manifest, description);
  uploads.push({ id: manifest.id, size: description.length });
  await commitRewrite(db, uploads, { ...version, readPath: old.path, holes });
  return sumOf(uploads, ({ size }) => size);
}

/** Moves these ranges, which are in order, to the start of the buffer. */
function keepOnly(bytes: Buffer, ranges: ByteRange[]): Buffer {
  let size = 0;
  for (const { offset, length } of ranges) size += bytes.copy(bytes, size, offset, offset + length);
  return bytes.subarray(0, size);
}
