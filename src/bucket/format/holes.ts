import { sumOf } from "../../model/lists.ts";
import type { ByteRange, Hole } from "../../model/stored-object.ts";

// A trace's ranges count from its pack as it was first written. When deleted traces are cut out,
// the pack's row lists the holes, so that the rows of the traces that stay need no update.

/** Where a range is in the pack as it is now. */
export function located<T extends ByteRange>(range: T, holes: Hole[]): T {
  const cut = sumOf(holes, ([offset, length]) => (offset < range.offset ? length : 0));
  return { ...range, offset: range.offset - cut };
}

/**
 * Gives the gaps before and between these sorted ranges. Bytes after the last range need no hole,
 * because cutting them out shifts no offset.
 */
export function holesBetween(ranges: ByteRange[]): Hole[] {
  return ranges.flatMap(({ offset }, index): Hole[] => {
    const before = ranges[index - 1];
    const start = before ? before.offset + before.length : 0;
    return start < offset ? [[start, offset - start]] : [];
  });
}
