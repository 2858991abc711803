import { HOUR_MS } from "../../../src/model/time.ts";
import { hasStatus, type Page } from "../api/http.ts";
import { searchTraces, type TraceInfo, type TraceQuery } from "../api/traces.ts";
import type { Pages } from "../hooks/use-pages.ts";
import { allOf } from "../lib/filter.ts";
import { parseRange, rangeFilter } from "../lib/time-range.ts";

/** What the list of traces shows. */
export interface Listing extends TraceQuery {
  range: string;
}

const MOST_RECHECKED = 500;
const READS_CONTENT = /\b(?:text|span\.(?:content|attributes|event|service))\b/i;

/**
 * A range such as "last hour" moves, but the server's token is valid for one filter. So the token
 * that this gives holds the first page's time bounds too.
 */
export async function loadListing(
  listing: Listing,
  token: string | undefined,
  signal: AbortSignal,
): Promise<Page<TraceInfo>> {
  const [bounds, next] = token ? JSON.parse(token) : [rangeFilter(parseRange(listing.range))];
  const filter = bounds ? allOf(bounds, listing.filter) : listing.filter;
  try {
    const page = await searchTraces({ ...listing, filter }, next, signal);
    return { ...page, next: page.next && JSON.stringify([bounds, page.next]) };
  } catch (error) {
    // The error's position counts the time filter too. Sending the typed filter alone throws an
    // error whose position is within what the user typed.
    if (bounds && hasStatus(error, 400))
      await searchTraces({ ...listing, limit: 1 }, undefined, signal);
    throw error;
  }
}

/**
 * Finds out how the top of a list stands now, and gives the function that shows that. Rows may
 * have come, changed or gone, so the list is started anew and not added to.
 */
export async function findChanges(
  pages: Pages<TraceInfo>,
  listing: Listing,
  signal: AbortSignal,
): Promise<() => void> {
  const cheaply = listing.filter !== "" && !pages.error && (await recheck(pages, listing, signal));
  if (cheaply) return cheaply;
  const page = await loadListing(listing, undefined, signal);
  return () => pages.restartWith(page);
}

/**
 * A filter may read every trace, which is too costly to repeat. So it is run only on the last hour,
 * and on the older rows that are shown. Gives undefined if the last hour has more than a page.
 */
async function recheck(
  pages: Pages<TraceInfo>,
  listing: Listing,
  signal: AbortSignal,
): Promise<(() => void) | undefined> {
  const sinceMs = Date.now() - HOUR_MS;
  const older = (): TraceInfo[] => pages.items.filter(({ startMs }) => startMs < sinceMs);
  const among = (condition: string, limit?: number): Promise<Page<TraceInfo>> =>
    loadListing({ ...listing, filter: allOf(condition, listing.filter), limit }, undefined, signal);
  // Reading the archive every few seconds would be costly too.
  const isCheap = (info: TraceInfo): boolean =>
    !info.isArchived || !READS_CONTENT.test(listing.filter);
  const ids = older()
    .filter(isCheap)
    .slice(0, MOST_RECHECKED)
    .map(({ id }) => id);
  const [recent, still] = await Promise.all([
    among(`timestamp >= ${sinceMs}`),
    ids.length > 0 ? among(`request_id IN ('${ids.join("','")}')`, MOST_RECHECKED) : undefined,
  ]);
  if (recent.next !== undefined) return undefined;
  const matching = new Map(still?.items.map((info) => [info.id, info]));
  const gone = new Set(still?.next === undefined ? ids.filter((id) => !matching.has(id)) : []);
  return () => {
    const kept = older().filter(({ id }) => !gone.has(id));
    pages.replace([...recent.items, ...kept.map((info) => matching.get(info.id) ?? info)]);
  };
}
