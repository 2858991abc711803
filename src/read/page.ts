import type { Database } from "../store/database.ts";
import type { Position } from "../store/query/order.ts";
import type { Candidate, Search } from "../store/query/search.ts";

/** Where SQL cannot decide, it is asked for this many rows at a time. */
const CANDIDATES_PER_CALL = 500;
/** To D1. A correlation reads three pages in one invocation. */
const CALLS_PER_PAGE = 200;

export interface PageRequest {
  limit: number;
  after: Position | undefined;
}

/** A page may be short, or empty, and still have a next: its budget ended there. */
export interface Page {
  ids: string[];
  next: Position | undefined;
}

/** Gives the verdict on each candidate in turn, and stops early when its budget ends. */
export type Decide = (candidates: Candidate[]) => Iterable<boolean> | AsyncIterable<boolean>;

const withoutContent: Decide = (candidates) => candidates.map(({ judge }) => judge() === true);

export async function findPage(
  db: Database,
  search: Search,
  { limit, after }: PageRequest,
  decide = withoutContent,
): Promise<Page> {
  const ids: string[] = [];
  let next = after;
  for (const maxCalls = db.calls + CALLS_PER_PAGE; db.calls < maxCalls && ids.length < limit; ) {
    // One more than the page tells whether there is a next.
    const count = Math.max(limit - ids.length + 1, search.isExact ? 0 : CANDIDATES_PER_CALL);
    const { candidates, next: rest } = await search.candidates(db, count, next);
    let seen = 0;
    for await (const matches of decide(candidates)) {
      const { id, position } = candidates[seen++] as Candidate;
      next = position;
      if (matches && ids.push(id) === limit) break;
    }
    if (seen < candidates.length) break;
    next = rest;
    if (next === undefined) break;
  }
  return { ids, next };
}
