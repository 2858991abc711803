import type { VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { hasStatus, type Page } from "../api/http.ts";
import { searchTraces, type TraceInfo, type TraceQuery } from "../api/traces.ts";
import { usePages } from "../hooks/use-pages.ts";
import { usePoll } from "../hooks/use-poll.ts";
import { addressOf } from "../lib/addresses.ts";
import { allOf, filterOf } from "../lib/filter.ts";
import { HOUR_MS } from "../lib/format.ts";
import { parseRange, rangeFilter } from "../lib/time-range.ts";
import { setParams, useParam, useTitle } from "../shell/navigation.ts";
import { RangePicker } from "../ui/range-picker.tsx";
import { Empty } from "../ui/states.tsx";
import { FilterBox } from "./filter-box.tsx";
import { FirstTrace } from "./first-trace.tsx";
import { TraceTable } from "./trace-table.tsx";

/** A live list is loaded afresh when it grows past this many rows, so that the page stays quick. */
const MOST_LIVE_ROWS = 1000;

export function TracesPage({ experiment }: { experiment: string }): VNode {
  useTitle("Traces");
  const typed = useParam("filter") ?? "";
  const range = useParam("range") ?? "all";
  const order = useParam("order");
  const isPaused = useParam("live") === "off";
  const [restarts, setRestarts] = useState(0);
  const scroller = useRef<HTMLDivElement>(null);

  const key = JSON.stringify([experiment, typed, range, order, restarts]);
  // The time bounds are fixed until the list restarts, since a page token is valid for one filter.
  const bounds = useMemo(() => parseRange(range), [key]);
  const query = { experiment, filter: filterOf(typed), order };
  const pages = usePages(key, (_key, token, signal) =>
    searchWithin(query, rangeFilter(bounds), token, signal),
  );
  const problem = hasStatus(pages.error, 400) && typed ? pages.error.message : undefined;

  const canFollow = bounds.endMs === undefined && (order ?? "timestamp DESC") === "timestamp DESC";
  const isLive = canFollow && !isPaused;
  const pollError = usePoll(isLive && !pages.error, async () => {
    // Rows must not move under someone who has scrolled down to read.
    if (pages.isLoading || (scroller.current?.scrollTop ?? 0) > 0) return;
    // A filter may have to read content, so it is run again only on the last hour.
    const startMs = typed ? Math.max(bounds.startMs ?? 0, Date.now() - HOUR_MS) : bounds.startMs;
    const { items, next } = await searchWithin(query, rangeFilter({ startMs }));
    const known = new Set(pages.items.map(({ id }) => id));
    const leavesGap =
      next !== undefined && items.length > 0 && !items.some(({ id }) => known.has(id));
    if (leavesGap || pages.items.length > MOST_LIVE_ROWS) setRestarts((count) => count + 1);
    else pages.merge(items, (a, b) => b.startMs - a.startMs);
  });

  const empty =
    typed === "" && bounds.startMs === undefined ? (
      <FirstTrace experiment={experiment} />
    ) : (
      <Empty title="No traces match">
        <a href={addressOf("/traces", { experiment })}>Clear the filter and the time range</a>
      </Empty>
    );
  return (
    <>
      <div class="toolbar">
        <FilterBox filter={typed} problem={problem} />
        <RangePicker range={range} />
        <button
          type="button"
          class="live"
          data-failed={pollError !== undefined}
          title={pollError?.message ?? "Show new traces as they come, while the newest are first"}
          aria-pressed={isLive}
          disabled={!canFollow}
          onClick={() => setParams({ live: isPaused ? undefined : "off" }, { replace: true })}
        >
          {pollError ? "Reconnecting" : "Live"}
        </button>
      </div>
      {pages.unreadable[0] && (
        <p class="notice warn" role="alert">
          Traces that could not be searched, and may match too: {pages.unreadable.length}.{" "}
          {pages.unreadable[0].reason}
        </p>
      )}
      <div key={key} ref={scroller} class="scroll">
        {problem === undefined && <TraceTable pages={pages} empty={empty} />}
      </div>
    </>
  );
}

async function searchWithin(
  query: TraceQuery,
  timeFilter: string,
  token?: string,
  signal?: AbortSignal,
): Promise<Page<TraceInfo>> {
  if (timeFilter === "") return searchTraces(query, token, signal);
  try {
    return await searchTraces({ ...query, filter: allOf(timeFilter, query.filter) }, token, signal);
  } catch (error) {
    // The error's position counts the time filter too. Sending the typed filter alone throws an
    // error whose position is within what the user typed.
    if (hasStatus(error, 400)) await searchTraces({ ...query, limit: 1 }, undefined, signal);
    throw error;
  }
}
