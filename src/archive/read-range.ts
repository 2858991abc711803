import { Fault } from "../fault.ts";
import { KiB, MiB } from "../limits.ts";
import { decompress } from "../store/compression.ts";
import type { StoredPack } from "../store/packs.ts";
import type { Archive } from "./archive.ts";
import type { ByteRange } from "./bucket.ts";
import { located } from "./holes.ts";

/** Ranges this close together are fetched as one, since a GET costs more than the bytes between. */
const MAX_GAP_BYTES = 256 * KiB;
const MAX_GET_BYTES = 4 * MiB;

export type PackRange = ByteRange & { packId: number };

/** Gives the `TracesData` in each range, or undefined if its pack is gone. */
export async function* readRanges<T extends PackRange>(
  archive: Archive,
  packs: Map<number, StoredPack>,
  ranges: T[],
): AsyncGenerator<[T, Buffer | undefined]> {
  const packOf = (id: number): StoredPack => packs.get(id) as StoredPack;
  const current = ranges.map((range) => located(range, packOf(range.packId).holes));
  for (const { packId, offset, length, own } of gathered(current)) {
    const pack = packOf(packId);
    const bytes = await archive.get(pack, { offset, length });
    for (const range of own) {
      const start = range.offset - offset;
      yield [range, bytes && inflate(pack, bytes.subarray(start, start + range.length))];
    }
  }
}

function gathered<T extends PackRange>(ranges: T[]): (PackRange & { own: T[] })[] {
  const gets: (PackRange & { own: T[] })[] = [];
  for (const range of ranges.toSorted((a, b) => a.packId - b.packId || a.offset - b.offset)) {
    const { packId, offset, length } = range;
    const last = gets.at(-1);
    const joins =
      last?.packId === packId &&
      offset - last.offset - last.length <= MAX_GAP_BYTES &&
      offset + length - last.offset <= MAX_GET_BYTES;
    if (!joins) gets.push({ packId, offset, length, own: [range] });
    else {
      last.length = offset + length - last.offset;
      last.own.push(range);
    }
  }
  return gets;
}

function inflate(pack: StoredPack, members: Buffer): Buffer {
  try {
    return decompress("gzip", members);
  } catch {
    throw new Fault(
      "unavailable",
      `The archive object ${pack.archiveUrl}/${pack.path} is damaged.`,
    );
  }
}
