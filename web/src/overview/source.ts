import { HOUR_MS } from "../../../src/model/time.ts";
import { type Frame, type Metric, type Point, queryMetric } from "../api/metrics.ts";
import { searchTraces } from "../api/traces.ts";
import { addressOf } from "../lib/addresses.ts";
import { allOf } from "../lib/filter.ts";
import { parseRange, printRange } from "../lib/time-range.ts";
import { bucketStarts, stepMsFor } from "./buckets.ts";

/** Which of the overview's traces a figure is about, and how best to list them. */
export interface Lead {
  filter?: string;
  order?: string;
}

/** What all the cards of the overview draw from. */
export interface Source {
  openedMs: number;
  frame: Frame;
  stepMs: number;
  starts: number[];
  overTime(metric: Metric): Promise<Point[]>;
  inTotal(metric: Metric): Promise<Point[]>;
  /** The list of the traces behind a figure, in one time bucket or in all. */
  addressOf(lead: Lead, bucket?: number): string;
}

/** Throws if the server refuses the filter. Its time range is empty, so that it reads no trace. */
export async function checkFilter(
  experiment: string,
  filter: string,
  signal: AbortSignal,
): Promise<void> {
  const metric: Metric = { view: "TRACES", name: "trace_count", aggregations: ["COUNT"] };
  if (filter) await queryMetric({ experiment, filter, startMs: 1, endMs: 0 }, metric, signal);
}

export async function openSource(
  { experiment, range, filter }: { experiment: string; range: string; filter: string },
  signal: AbortSignal,
): Promise<Source> {
  const firstTraceMs = async (): Promise<number> => {
    const query = { experiment, filter: "", order: "timestamp ASC", limit: 1 };
    const [first] = (await searchTraces(query, undefined, signal)).items;
    return Math.min(first?.startMs ?? Number.POSITIVE_INFINITY, Date.now() - HOUR_MS);
  };
  const { startMs = await firstTraceMs(), endMs = Date.now() } = parseRange(range);
  const frame = { experiment, startMs, endMs, filter };
  const stepMs = stepMsFor(endMs - startMs);
  const starts = bucketStarts(startMs, endMs, stepMs);

  // Charts that draw the same metric share one request.
  const running = new Map<Metric, Promise<Point[]>>();
  const overTime = (metric: Metric): Promise<Point[]> => {
    const points =
      running.get(metric) ??
      queryMetric({ ...frame, bucketStarts: starts }, metric, signal).finally(() =>
        running.delete(metric),
      );
    running.set(metric, points);
    return points;
  };
  const rangeOf = (bucket: number): string =>
    printRange(Math.max(starts[bucket] ?? 0, startMs), (starts[bucket + 1] ?? endMs + 1) - 1);
  return {
    openedMs: performance.now(),
    frame,
    stepMs,
    starts,
    overTime,
    inTotal: (metric) => queryMetric(frame, metric, signal),
    addressOf: (lead, bucket) =>
      addressOf("/traces", {
        experiment,
        range: bucket === undefined ? range : rangeOf(bucket),
        filter: bothOf(filter, lead.filter ?? ""),
        order: lead.order,
      }),
  };
}

/** Conditions on spans that AND joins would have to hold on one span, which `NOT NOT` prevents. */
function bothOf(filter: string, lead: string): string {
  if (!filter || !lead) return filter || lead;
  const mayBeOnSpans = /\b(?:span|model|provider|assessment)\b/i.test(filter);
  return `${mayBeOnSpans ? "NOT NOT " : ""}${allOf(filter, lead)}`;
}
