import { limits } from "../model/limits.ts";
import type { Position } from "../store/sql/search/order.ts";
import type { Candidate, Candidates, Search } from "../store/sql/search/search.ts";
import type { Database } from "../store/storage.ts";
import { COPIES_OF_ROWS } from "../store/volume/traces/weights.ts";

/** When SQL alone cannot decide which rows match, we fetch this many candidates in each call. */
const CANDIDATES_PER_CALL = 500;
/**
 * A page makes at most this many calls to D1. That leaves room for a correlation, which reads three
 * pages in one invocation.
 */
const CALLS_PER_PAGE = 200;

export interface PageRequest {
  limit: number;
  after: Position | undefined;
}

/**
 * A page that has used up its calls or bytes may be short, or even empty, and still have a next.
 */
export interface Page {
  ids: string[];
  /** What else is known of each ID, for a caller that loads the rows. */
  found: Pick<Candidate, "position" | "home" | "packed">[];
  next: Position | undefined;
}

/** Says for each candidate in turn whether it matches. It may stop early if its budget runs out. */
export type Decide = (candidates: Candidate[]) => Iterable<boolean> | AsyncIterable<boolean>;

const withoutContent: Decide = (candidates) => candidates.map(({ judge }) => judge() === true);

/** How a page is found, where that is not from `db` alone and by SQL alone. */
interface Ways {
  decide?: Decide | undefined;
  fetch?(count: number, after: Position | undefined): Promise<Candidates>;
}

export async function findPage(
  db: Database,
  search: Search,
  { limit, after }: PageRequest,
  {
    decide = withoutContent,
    fetch = (count, from) => search.candidates(db, count, from),
  }: Ways = {},
): Promise<Page> {
  const ids: string[] = [];
  const found: Page["found"] = [];
  let next = after;
  let weight = 0;
  for (const maxCalls = db.calls + CALLS_PER_PAGE; db.calls < maxCalls && ids.length < limit; ) {
    // Asking for one row more than the page holds shows whether there is a next page.
    const count = Math.max(limit - ids.length + 1, search.isExact ? 0 : CANDIDATES_PER_CALL);
    const { candidates, next: rest } = await fetch(count, next);
    let seen = 0;
    for await (const matches of decide(candidates)) {
      const { id, position, home, packed, weight: own } = candidates[seen] as Candidate;
      if (matches && ids.length > 0 && weight + own > limits.pageBytes) break;
      seen++;
      next = position;
      if (!matches) continue;
      weight += own;
      found.push({ position, home, packed });
      if (ids.push(id) === limit) break;
    }
    if (seen < candidates.length) break;
    next = rest;
    if (next === undefined) break;
  }
  // We reserve memory for the rows, which the caller is about to load. Traces have no weight here,
  // because their memory is reserved while they load.
  if (weight > 0) await db.lease.hold("rows", COPIES_OF_ROWS * weight);
  return { ids, found, next };
}
