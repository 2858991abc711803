import { isUnreadable } from "../fault.ts";
import { runsWithin } from "../group.ts";
import { refreshStale, withFreshTotals } from "../ingest/totals.ts";
import { KiB, MiB } from "../limits.ts";
import type { Services } from "../services.ts";
import type { Database } from "../store/database.ts";
import type { Judge } from "../store/query/condition.ts";
import { type Candidate, type Question, Search } from "../store/query/search.ts";
import { TRACES } from "../store/query/trace-fields.ts";
import { inOrderOf, loadTraceGroups, type StoredTrace } from "../store/traces.ts";
import { type Decide, findPage, type Page, type PageRequest } from "./page.ts";
import { sieve } from "./sieve.ts";
import { TraceCompanion } from "./trace-companion.ts";
import { type OpenTrace, readTraces, type Unreadable } from "./traces.ts";

/**
 * What one request may read, from D1 and the archive alike, in bytes before compression. With the
 * weights below, it keeps the request within an invocation's calls and CPU.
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

  constructor(private readonly services: Services) {}

  async find(
    question: TraceQuestion,
    page: PageRequest,
    companion?: TraceCompanion,
  ): Promise<Page> {
    const { db } = this.services;
    const search = new Search(TRACES, question, companion);
    // Any other search may take long, and brings no traces along.
    if (companion && search.isExact) await db.lease.hold("page", companion.mostMemory);
    const decide: Decide = (candidates) => this.decide(search, candidates);
    const find = (view: Database): Promise<Page> =>
      findPage(view, search, page, search.isExact ? undefined : decide);
    return search.readsTotals ? withFreshTotals(db, question.experimentIds, find) : find(db);
  }

  /** A page with its traces, which mostly come in the call that finds them. */
  async list(
    question: TraceQuestion,
    page: PageRequest,
  ): Promise<{ traces: StoredTrace[]; next: Page["next"] }> {
    const { db } = this.services;
    const companion = new TraceCompanion(page.limit);
    const { ids, positions, next } = await this.find(question, page, companion);
    db.lease.count("page", companion.memory);

    const { found } = companion;
    const missing = ids.filter((id) => !found.has(id));
    const group =
      missing.length > 0 ? (await loadTraceGroups(db, missing).next()).value : undefined;
    // If the rest are too heavy for one group, the page ends with the first.
    const firstLeft = missing[group?.traceIds.length ?? 0];
    const count = firstLeft === undefined ? ids.length : ids.indexOf(firstLeft);
    const traces = inOrderOf(ids.slice(0, count), [...found.values(), ...(group?.loaded ?? [])]);
    await refreshStale(db, traces);
    return { traces, next: count < ids.length ? positions[count - 1] : next };
  }

  /** Each pack that turns out to be lost takes a call, whatever its size. */
  private get isSpent(): boolean {
    return this.spent >= BUDGET || this.services.db.calls >= MAX_CALLS;
  }

  private async *decide(search: Search, candidates: Candidate[]): AsyncGenerator<boolean> {
    for (const run of runsWithin(candidates, TRACES_PER_SIEVE, () => 1)) {
      const undecided = run.filter(({ judge }) => judge() === undefined).map(({ id }) => id);
      if (undecided.length > 0 && this.isSpent) return;
      const ruledOut = await this.ruleOut(search, undecided);
      const opened = readTraces(
        this.services,
        undecided.filter((id) => !ruledOut.has(id)),
      );

      let open: OpenTrace | undefined;
      for (const { id, judge } of run) {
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

  private async ruleOut({ mayHold }: Search, traceIds: string[]): Promise<Set<string>> {
    if (mayHold === undefined || traceIds.length === 0) return new Set();
    const { ruledOut, bytes } = await sieve(this.services, traceIds, mayHold);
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
