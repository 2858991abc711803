import { Fault } from "../fault.ts";
import { KiB, MiB } from "../limits.ts";
import { decompress } from "../store/compression.ts";
import type { StoredPack } from "../store/packs.ts";
import type { ByteRange } from "./bucket.ts";
import { located } from "./holes.ts";

/** Ranges this close together are fetched as one, since a GET costs more than the bytes between. */
const MAX_GAP_BYTES = 256 * KiB;
const MAX_GET_BYTES = 4 * MiB;

export type PackRange = ByteRange & { packId: number };

export interface RangeSource {
  get(pack: StoredPack, range: ByteRange): Promise<Buffer | undefined>;
}

/** For several readers that will each want some of these ranges, so that neighbours share a GET. */
export function sharingGets(
  archive: RangeSource,
  packs: Map<number, StoredPack>,
  ranges: PackRange[],
): RangeSource {
  const gets = gathered(packs, ranges);
  const started = new Map<ByteRange, Promise<Buffer | undefined>>();
  return {
    async get(pack, range) {
      const end = range.offset + range.length;
      const shared = gets.find(
        (get) => get.pack === pack && get.offset <= range.offset && end <= get.offset + get.length,
      );
      if (shared === undefined) return archive.get(pack, range);
      const { offset, length } = shared;
      const bytes = started.get(shared) ?? archive.get(pack, { offset, length });
      started.set(shared, bytes);
      return (await bytes)?.subarray(range.offset - offset, end - offset);
    },
  };
}

/** Gives the `TracesData` in each range, or undefined if its pack is gone. */
export async function* readRanges<T extends PackRange>(
  archive: RangeSource,
  packs: Map<number, StoredPack>,
  ranges: T[],
): AsyncGenerator<[T, Buffer | undefined]> {
  for (const { pack, offset, length, own } of gathered(packs, ranges)) {
    const bytes = await archive.get(pack, { offset, length });
    for (const range of own) {
      const start = range.offset - offset;
      yield [range, bytes && inflate(pack, bytes.subarray(start, start + range.length))];
    }
  }
}

interface Get<T> extends ByteRange {
  pack: StoredPack;
  own: T[];
}

function gathered<T extends PackRange>(packs: Map<number, StoredPack>, ranges: T[]): Get<T>[] {
  const packOf = ({ packId }: T): StoredPack => packs.get(packId) as StoredPack;
  const current = ranges.map((range) => located(range, packOf(range).holes));
  const gets: Get<T>[] = [];
  for (const range of current.sort((a, b) => a.packId - b.packId || a.offset - b.offset)) {
    const { offset, length } = range;
    const last = gets.at(-1);
    const joins =
      last?.pack === packOf(range) &&
      offset - last.offset - last.length <= MAX_GAP_BYTES &&
      offset + length - last.offset <= MAX_GET_BYTES;
    if (!joins) gets.push({ pack: packOf(range), offset, length, own: [range] });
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
