import { Fault } from "../model/fault.ts";
import { limits, MiB } from "../model/limits.ts";
import { sumOf } from "../model/lists.ts";
import type { Filter } from "../search/syntax.ts";
import type { Storage } from "../store/storage.ts";
import { TraceFinder } from "./search.ts";
import type { Unreadable } from "./traces.ts";

/** The memory that a search takes while it finds as many traces as a correlation allows. */
const FINDING_BYTES = 16 * MiB;
/** The memory of each trace ID that is kept for the count. */
const ID_BYTES = 80;

interface Counts {
  total: number;
  first: number;
  second: number;
  both: number;
}

/**
 * Measures how often two filters match the same traces, among those that a base filter matches. The
 * caller has already added the base filter's conditions to the other two.
 */
export async function correlate(
  storage: Storage,
  experimentIds: number[],
  ...filters: [base: Filter, first: Filter, second: Filter]
): Promise<Counts & { npmi: number; smoothed: number; unreadable: Unreadable[] }> {
  const finder = new TraceFinder(storage);
  const matches: Set<string>[] = [];
  for (const filter of filters) {
    await storage.lease.hold("page", FINDING_BYTES + ID_BYTES * sumOf(matches, ({ size }) => size));
    const page = { limit: limits.correlatedTraces + 1, after: undefined };
    const { ids, next } = await finder.find({ experimentIds, filter, orderings: [] }, page);
    if (next !== undefined || ids.length === page.limit) {
      throw new Fault("invalid", "Too many traces to correlate at once. Narrow base_filter.");
    }
    matches.push(new Set(ids));
  }
  const [all, first, second] = matches as [Set<string>, Set<string>, Set<string>];
  const both = [...first].filter((id) => second.has(id)).length;
  const counts = { total: all.size, first: first.size, second: second.size, both };
  // Jeffreys' prior adds a half to each of the four combinations.
  const scores = { npmi: npmi(counts, 0), smoothed: npmi(counts, 0.5) };
  return { ...counts, ...scores, unreadable: [...finder.unreadable.values()] };
}

/** Normalised pointwise mutual information, from -1 (never together) to 1 (always). */
function npmi({ total, first, second, both }: Counts, prior: number): number {
  if (first === 0 || second === 0) return Number.NaN;
  if (both === total) return 1;
  if (both + prior === 0) return -1;
  const share = (count: number): number => count / (total + 4 * prior);
  const together = share(both + prior);
  const byChance = share(first + 2 * prior) * share(second + 2 * prior);
  return Math.log(together / byChance) / -Math.log(together);
}
