import type { Frame, Point } from "../api/metrics.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../lib/format.ts";

export interface Series {
  label: string;
  /** There is one value for each time bucket. It is null where there was nothing to measure. */
  values: (number | null)[];
  /** The figure for the whole time range, if the series has one. */
  total?: number;
  color?: string;
}

const BUCKETS_MS = [
  ...[1, 5, 15, 30].map((minutes) => minutes * MINUTE_MS),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR_MS),
  ...[1, 7, 30].map((days) => days * DAY_MS),
];
const MOST_BUCKETS = 75;
export const MOST_SERIES = 6;

export function bucketMsFor(rangeMs: number): number {
  const leastMs = rangeMs / MOST_BUCKETS;
  return BUCKETS_MS.find((ms) => ms >= leastMs) ?? Math.ceil(leastMs / DAY_MS) * DAY_MS;
}

/** Lists the start of each time bucket. They are aligned to the Unix epoch, as the server's are. */
export function bucketStarts({ startMs, endMs, bucketMs }: Frame): number[] {
  const first = Math.floor(startMs / bucketMs);
  const length = Math.floor(endMs / bucketMs) - first + 1;
  return Array.from({ length }, (_, at) => (first + at) * bucketMs);
}

export function sum(values: (number | null | undefined)[]): number {
  return values.reduce<number>((total, value) => total + (value ?? 0), 0);
}

/** For each bucket, the sum of its points' values of one aggregation. */
export function perBucket(frame: Frame, points: Point[], aggregation = 0): Series["values"] {
  const byTime = Map.groupBy(points, ({ timeMs }) => timeMs);
  return bucketStarts(frame).map((timeMs) => {
    const own = byTime.get(timeMs);
    return own ? sum(own.map(({ values }) => values[aggregation])) : null;
  });
}

export function summed(frame: Frame, label: string, points: Point[]): Series {
  const values = perBucket(frame, points);
  return { label, values, total: sum(values) };
}

/** Groups the points, and puts the group with the greatest sum of that aggregation first. */
export function rankedGroups(points: Point[], aggregation = 0): [string, Point[]][] {
  const weight = (own: Point[]): number => sum(own.map(({ values }) => values[aggregation]));
  return [...Map.groupBy(points, ({ group }) => group)].sort(
    ([, a], [, b]) => weight(b) - weight(a),
  );
}
