import { Fault } from "../fault.ts";
import { firstWithin, runsWithin } from "../group.ts";
import { type Database, DatabaseFull, wasAborted } from "../store/database.ts";
import { loadRules } from "../store/rules.ts";
import {
  expectingFresh,
  listStale,
  loadTotalsSources,
  saveTotals,
  type Totals,
} from "../store/totals.ts";
import type { StoredTrace } from "../store/traces.ts";
import type { WrittenTrace } from "../store/write.ts";
import type { PriceList } from "../translate/pricing.ts";
import { rollUp } from "../translate/roll-up.ts";

// A new trace is stored with its totals. A later write only marks them stale, and they are then
// recomputed from the span rows, never added to, so repeats and late parents cannot count twice.

/** Recomputing a larger trace on every write would take quadratic time. */
const SMALL_TRACE_SPANS = 200;
const SPANS_PER_CALL = 20_000;
const STALE_PER_QUERY = 20_000;
const CALLS_PER_QUERY = 25;

/** Recomputes at once what is cheap or has just got its root. The rest waits to be read. */
export async function refreshAfterWrite(
  db: Database,
  written: WrittenTrace[],
  rootRanks: Set<string>,
  prices: PriceList,
): Promise<void> {
  const worthIt = written.filter(
    (trace) =>
      trace.revision > 1 && (trace.spanCount <= SMALL_TRACE_SPANS || rootRanks.has(trace.leadRank)),
  );
  if (worthIt.length === 0) return;
  await recompute(
    db,
    firstWithin(worthIt, SPANS_PER_CALL, (trace) => trace.spanCount),
    prices,
  );
}

/** Brings stale totals up to date, in these objects and in the database. False if none was. */
export async function refreshStale(db: Database, traces: StoredTrace[]): Promise<boolean> {
  const stale = traces.filter((trace) => trace.totalsRevision < trace.revision);
  if (stale.length === 0) return false;
  const { prices } = await loadRules(db);
  for (const run of runsWithin(stale, SPANS_PER_CALL, (trace) => trace.spanCount)) {
    const totals = await recompute(db, run, prices);
    for (const trace of run) {
      Object.assign(trace, totals.get(trace.key), { totalsRevision: trace.revision });
    }
  }
  return true;
}

/**
 * Runs a query whose SQL reads the totals of these experiments. They are seldom stale, so its own
 * calls check that, and it is run again if they were.
 */
export async function withFreshTotals<T>(
  db: Database,
  experimentIds: number[],
  query: (db: Database) => Promise<T>,
): Promise<T> {
  try {
    return await query(expectingFresh(db, experimentIds));
  } catch (error) {
    if (!wasAborted(error)) throw error;
    await refreshExperiments(db, experimentIds);
    return query(db);
  }
}

async function refreshExperiments(db: Database, experimentIds: number[]): Promise<void> {
  const stale = await listStale(db, experimentIds, STALE_PER_QUERY + 1);
  if (stale.length === 0) return;
  const { prices } = await loadRules(db);
  const runs = [...runsWithin(stale, SPANS_PER_CALL, (trace) => trace.spanCount)];
  for (const run of runs.slice(0, CALLS_PER_QUERY)) await recompute(db, run, prices);
  if (stale.length > STALE_PER_QUERY || runs.length > CALLS_PER_QUERY) {
    throw new Fault("unavailable", "The totals of many traces are being recomputed. Try again.");
  }
}

async function recompute(
  db: Database,
  traces: { key: number }[],
  prices: PriceList,
): Promise<Map<number, Totals>> {
  const sources = await loadTotalsSources(
    db,
    traces.map(({ key }) => key),
  );
  const results = sources.map(({ key, revision, spans, ...shape }) => {
    const { totals, changed } = rollUp(spans, prices);
    return { key, revision, totals: { ...shape, ...totals }, changed };
  });
  // A full database must still be read. The totals then stay stale there.
  await saveTotals(db, results).catch(
    (error) => error instanceof DatabaseFull || Promise.reject(error),
  );
  return new Map(results.map(({ key, totals }) => [key, totals]));
}
