import { refreshStale, withFreshTotals } from "../ingest/totals.ts";
import { isUnreadable } from "../model/fault.ts";
import { KiB, MiB } from "../model/limits.ts";
import { chunksOf } from "../model/lists.ts";
import { inOrderOf, type StoredTrace } from "../model/trace.ts";
import { TracesData } from "../otlp/proto.ts";
import type { Judge } from "../store/sql/search/condition.ts";
import { type Candidate, type Question, Search } from "../store/sql/search/search.ts";
import type { Storage, Volume } from "../store/storage.ts";
import { TraceCompanion } from "../store/volume/queries/trace-companion.ts";
import { TRACES } from "../store/volume/queries/trace-fields.ts";
import { loadTraceGroups } from "../store/volume/traces/load.ts";
import { type Decide, findPage, type Page, type PageRequest } from "./page.ts";
import { sieve } from "./sieve.ts";
import { type OpenTrace, readTraces, type Unreadable } from "./traces.ts";

/**
 * How many bytes one request may read from D1 and the archive, before compression. The weights below
 * charge for each trace too, and charge more for decoding it than for sieving it. Together they keep
 * the request within an invocation's calls and CPU time.
 */
const BUDGET = 512 * MiB;
const SIEVED_TRACE_WEIGHT = 32 * KiB;
const READ_TRACE_WEIGHT = 256 * KiB;
const READ_BYTE_WEIGHT = 8;
const TRACES_PER_SIEVE = 125;
const MAX_CALLS = 750;

type TraceQuestion = Question & { experimentIds: number[] };

/** Searches traces. The searches of one instance share a budget. */
export class TraceFinder {
  /** Traces that may match, but whose spans could not be read. No page has them. */
  readonly unreadable = new Map<string, Unreadable>();
  private spent = 0;

  constructor(private readonly storage: Storage) {}

  async find(
    question: TraceQuestion,
    page: PageRequest,
    companion?: TraceCompanion,
  ): Promise<Page> {
    const { volume, lease } = this.storage;
    const search = new Search(TRACES, question, companion);
    // Only a search that SQL decides alone loads its traces as it finds them. Any other may take
    // long, and should not hold that memory meanwhile.
    if (companion && search.isExact) await lease.hold("page", companion.mostMemory);
    const decide: Decide = (candidates) => this.decide(search, candidates);
    const find = (view: Volume): Promise<Page> =>
      findPage(view, search, page, search.isExact ? undefined : decide);
    return search.readsTotals
      ? withFreshTotals(this.storage, question.experimentIds, find)
      : find(volume);
  }

  /** Gives a page with its traces. Usually the call that finds them also loads them. */
  async list(
    question: TraceQuestion,
    page: PageRequest,
  ): Promise<{ traces: StoredTrace[]; next: Page["next"] }> {
    const { volume, lease } = this.storage;
    const companion = new TraceCompanion(page.limit);
    const { ids, positions, next } = await this.find(question, page, companion);
    lease.count("page", companion.memory);

    const { found } = companion;
    const missing = ids.filter((id) => !found.has(id));
    const group =
      missing.length > 0 ? (await loadTraceGroups(volume, missing).next()).value : undefined;
    // If the missing traces are too large to load at once, the page ends where the first group does.
    const firstLeft = missing[group?.traceIds.length ?? 0];
    const count = firstLeft === undefined ? ids.length : ids.indexOf(firstLeft);
    const traces = inOrderOf(ids.slice(0, count), [...found.values(), ...(group?.loaded ?? [])]);
    await refreshStale(this.storage, traces);
    return { traces, next: count < ids.length ? positions[count - 1] : next };
  }

  /** Calls are counted too, because reporting a lost pack takes a call and reads no bytes. */
  private get isSpent(): boolean {
    return this.spent >= BUDGET || this.storage.volume.calls >= MAX_CALLS;
  }

  private async *decide(search: Search, candidates: Candidate[]): AsyncGenerator<boolean> {
    for (const chunk of chunksOf(candidates, TRACES_PER_SIEVE)) {
      const undecided = chunk.filter(({ judge }) => judge() === undefined).map(({ id }) => id);
      if (undecided.length > 0 && this.isSpent) return;
      const ruledOut = await this.ruleOut(search, undecided);
      const opened = readTraces(
        this.storage,
        undecided.filter((id) => !ruledOut.has(id)),
      );

      let open: OpenTrace | undefined;
      for (const { id, judge } of chunk) {
        const verdict = judge(ruledOut.has(id) ? null : undefined);
        if (verdict !== undefined) {
          yield verdict;
          continue;
        }
        open ??= (await opened.next()).value;
        // Another trace comes next only if this one has just been deleted.
        if (open?.trace.traceId !== id) {
          yield false;
          continue;
        }
        yield await this.read(open, judge);
        open = undefined;
        if (this.isSpent) return;
      }
    }
  }

  /** Gives the traces whose stored bytes show that none of their spans meets a condition on content. */
  private async ruleOut({ contentTests: tests }: Search, traceIds: string[]): Promise<Set<string>> {
    if (traceIds.length === 0 || tests.some((test) => test.mayHold === undefined)) return new Set();
    const mayHold = (data: Buffer): boolean =>
      tests.some((test) => test.mayHold?.(data, TracesData));
    const { ruledOut, bytes } = await sieve(this.storage, traceIds, mayHold);
    this.spent += bytes + traceIds.length * SIEVED_TRACE_WEIGHT;
    return ruledOut;
  }

  private async read({ trace, windows }: OpenTrace, judge: Judge): Promise<boolean> {
    this.spent += READ_TRACE_WEIGHT + trace.contentBytes * READ_BYTE_WEIGHT;
    try {
      for await (const window of windows) {
        for (const stored of window) {
          const verdict = judge(stored);
          if (verdict !== undefined) return verdict;
        }
      }
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      this.unreadable.set(trace.traceId, { traceId: trace.traceId, reason: error.message });
      return false;
    }
    return judge(null) === true;
  }
}
