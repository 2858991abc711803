import { MiB } from "../../model/limits.ts";
import { CEILING_RATIO, CEILINGS, hashOf, type Roster } from "../../store/volume/digests/roster.ts";
import type { Tally } from "../tallies.ts";
import { HashSums } from "./hash-sums.ts";

/** A roster has a hash and a step for each cell. */
const CELL_BYTES = 5;
const MOST_BYTES = 32 * MiB;

/** Thrown if rosters cannot tell the top groups, so that a query must read every cell. */
export class TopInDoubt extends Error {}

/**
 * Finds the groups that may be among the top ones. It adds up the ceilings of each hash, and no group
 * can have a higher sum than that.
 */
export class Shortlist {
  private readonly ceilings = new HashSums();
  /** A group is on the list if its ceiling is higher than this. */
  private cutoff = 0;
  /** How many cells the rosters have. */
  cells = 0;

  get bytes(): number {
    return this.ceilings.bytes + this.cells * CELL_BYTES;
  }

  add({ hashes, steps }: Roster): void {
    for (let at = 0; at < hashes.length; at++) {
      this.ceilings.add(hashes[at] as number, CEILINGS[steps[at] as number] as number);
    }
    this.cells += hashes.length;
    if (this.bytes > MOST_BYTES) throw new TopInDoubt();
  }

  /**
   * Call this after the last roster, with the tallies of all that no roster covers. Gives false if
   * fewer than `top` groups have a sum above zero, so that any group may be among them.
   */
  close(top: number, others: Tally[]): boolean {
    for (const { group, sum } of others)
      this.ceilings.add(hashOf(group[0] as string), Math.max(sum, 0));
    // A sum is within one step of its ceiling, so `top` groups should have more than this.
    this.cutoff = nthHighest(this.ceilings.sums, top) / CEILING_RATIO;
    return this.cutoff > 0;
  }

  /** The places of a roster's cells that are on the list. */
  placesIn({ hashes }: Roster): number[] {
    const places: number[] = [];
    for (let at = 0; at < hashes.length; at++) {
      if (this.ceilings.get(hashes[at] as number) > this.cutoff) places.push(at);
    }
    return places;
  }

  /**
   * Call this once the tallies have the cells on the list. It fails only if a ceiling was far too
   * high, as when two groups share a hash.
   */
  confirm(top: number, tallies: Tally[]): void {
    if (tallies.filter(({ sum }) => sum > this.cutoff).length < top) throw new TopInDoubt();
  }
}

/** Gives 0 if there are fewer than `n` values. Only those that can still be the answer are sorted. */
function nthHighest(values: Float64Array, n: number): number {
  let highest: number[] = [];
  let nth = 0;
  const thin = (): void => {
    highest = highest.sort((a, b) => b - a).slice(0, n);
    nth = highest[n - 1] ?? 0;
  };
  for (const value of values) if (value > nth && highest.push(value) >= 2 * n) thin();
  thin();
  return nth;
}
