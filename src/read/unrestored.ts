import { awaitsRestore } from "../bucket/format/pack.ts";
import { atOnce } from "../model/at-once.ts";
import { chunksOf } from "../model/lists.ts";
import type { Damage } from "../model/stored-object.ts";
import { archivedRanges } from "../model/trace.ts";
import type { Comparison, Filter } from "../search/syntax.ts";
import type { Holder } from "../store/placement/find.ts";
import { Compiler } from "../store/sql/search/compile.ts";
import { MergedSearch } from "../store/sql/search/merge.ts";
import type { Position } from "../store/sql/search/order.ts";
import { type Candidates, type Question, Search } from "../store/sql/search/search.ts";
import type { Subject } from "../store/sql/search/subject.ts";
import { type Storage, type Volume, wasAborted } from "../store/storage.ts";
import { listInUnrestoredPacks } from "../store/volume/packs/remains.ts";
import { unlessUnrestored } from "../store/volume/packs/unrestored.ts";
import { SPANS } from "../store/volume/queries/span-fields.ts";
import { TRACES } from "../store/volume/queries/trace-fields.ts";
import { type Decide, findPage, type Page, type PageRequest } from "./page.ts";
import type { Unreadable } from "./traces.ts";

// A restore brings a trace back without its spans if its pack is damaged. SQL takes such a trace to
// have no spans, so a filter on spans would pass it over, or match it with NOT, and report nothing.

/** A page ends where it has named this many traces, so that the answer stays small. */
const NAMED_PER_PAGE = 1000;
const TRACES_PER_SEARCH = 10_000;

export type TraceQuestion = Question & { experimentIds: number[] };
type Doubtful = Unreadable & { position: Position };

/** A search, what it was made from, and the volumes that it covers. */
interface Searching {
  subject: Subject;
  question: TraceQuestion;
  search: Search;
  holders: Holder[];
}

interface SurePage {
  page: Page;
  unreadable: Unreadable[];
}

/**
 * Finds a page without the traces that a filter on spans cannot judge, and names those that might
 * match. They are rare, so they are sought only once a guard has shown that a volume has some.
 */
export async function findSurePage(
  storage: Storage,
  searching: Searching,
  request: PageRequest,
  decide: Decide | undefined,
): Promise<SurePage> {
  const { question, search, holders } = searching;
  const guarded = readsSpans(question.filter)
    ? holders.map((holder) => ({ ...holder, volume: unlessUnrestored(holder.volume) }))
    : holders;
  let merged = new MergedSearch(search, guarded, request.after);
  let hasUnrestored = false;
  async function fetch(count: number, after: Position | undefined): Promise<Candidates> {
    try {
      return await merged.next(count);
    } catch (error) {
      if (!wasAborted(error)) throw error;
      hasUnrestored = true;
      merged = new MergedSearch(search, holders, after);
      return merged.next(count);
    }
  }
  const page = await findPage(storage.control, search, request, { decide, fetch });
  if (!hasUnrestored) return { page, unreadable: [] };
  return setAside(storage, searching, request.after, page);
}

/** This takes a call in each volume that the page has reached, and more in those that have any. */
async function setAside(
  storage: Storage,
  searching: Searching,
  after: Position | undefined,
  page: Page,
): Promise<SurePage> {
  const { search, holders } = searching;
  const isBy = (end: Position | undefined, position: Position): boolean =>
    end === undefined || search.order.compare(position, end) <= 0;
  const reached = holders.filter((holder) => {
    const edge = search.positionBefore(holder);
    return search.mayFindIn(holder, after) && !(edge && page.next && isBy(edge, page.next));
  });
  const found = await atOnce(reached, ({ volume }) =>
    findDoubtful(storage, searching, after, volume),
  );
  const doubtful = found
    .flat()
    .filter(({ position }) => isBy(page.next, position))
    .sort((a, b) => search.order.compare(a.position, b.position));

  const next =
    doubtful.length > NAMED_PER_PAGE ? doubtful[NAMED_PER_PAGE - 1]?.position : page.next;
  const doubtfulIds = new Set(doubtful.map(({ traceId }) => traceId));
  const isKept = (_: unknown, index: number): boolean =>
    !doubtfulIds.has(page.ids[index] as string) &&
    isBy(next, page.found[index]?.position as Position);
  return {
    page: { ids: page.ids.filter(isKept), found: page.found.filter(isKept), next },
    unreadable: doubtful.slice(0, NAMED_PER_PAGE).map(({ position: _, ...named }) => named),
  };
}

/** Finds a volume's traces that lack their spans, and that the rest of the filter allows. */
async function findDoubtful(
  { archive }: Storage,
  { subject, question }: Searching,
  after: Position | undefined,
  volume: Volume,
): Promise<Doubtful[]> {
  const reasons = new Map<string, string>();
  for (const held of await listInUnrestoredPacks(volume, question.experimentIds)) {
    const own = archivedRanges(held).filter(({ packId }) => packId === held.packId);
    if (!own.some((range) => awaitsRestore(range, held.damage))) continue;
    reasons.set(held.traceId, archive.explain(held, held.damage as Damage));
  }
  const doubtful: Doubtful[] = [];
  for (const traceIds of chunksOf([...reasons.keys()], TRACES_PER_SEARCH)) {
    const parts = [hasId(traceIds), withoutSpans(question.filter, true)];
    const search = new Search(subject, { ...question, filter: { kind: "and", parts } });
    const { ids, found } = await findPage(volume, search, { limit: traceIds.length, after });
    for (const [index, { position }] of found.entries()) {
      const traceId = ids[index] as string;
      doubtful.push({ traceId, reason: reasons.get(traceId) as string, position });
    }
  }
  return doubtful;
}

function isOnSpans({ field }: Comparison): boolean {
  return new Compiler(TRACES).field(field).children === SPANS;
}

function readsSpans(filter: Filter): boolean {
  if (filter.kind === "comparison") return isOnSpans(filter);
  return filter.kind === "not" ? readsSpans(filter.part) : filter.parts.some(readsSpans);
}

/**
 * Puts `verdict` in place of each comparison on spans, and its opposite under NOT. With true, the
 * result matches each trace that the filter could match, whatever its spans are.
 */
function withoutSpans(filter: Filter, verdict: boolean): Filter {
  if (filter.kind === "not") return { kind: "not", part: withoutSpans(filter.part, !verdict) };
  if (filter.kind !== "comparison") {
    return { ...filter, parts: filter.parts.map((part) => withoutSpans(part, verdict)) };
  }
  // An AND of nothing always holds, and an OR of nothing never does.
  return isOnSpans(filter) ? { kind: verdict ? "and" : "or", parts: [] } : filter;
}

function hasId(traceIds: string[]): Comparison {
  const word = (text: string) => ({ text, source: { name: "filter", text }, at: 0 });
  return {
    kind: "comparison",
    field: word("trace_id"),
    operator: "IN",
    values: traceIds.map(word),
  };
}
