import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/model/time.ts";

const STEPS_MS = [
  ...[1, 5, 15, 30].map((minutes) => minutes * MINUTE_MS),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR_MS),
  ...[1, 7, 30].map((days) => days * DAY_MS),
];
const MOST_BUCKETS = 75;
/** From this length on, a range is read day by day. */
const DAILY_FROM_MS = 14 * DAY_MS;

/** The usual length of a time bucket. One in which the clocks change is longer or shorter. */
export function stepMsFor(rangeMs: number): number {
  const leastMs = Math.max(rangeMs / MOST_BUCKETS, rangeMs >= DAILY_FROM_MS ? DAY_MS : 0);
  return STEPS_MS.find((ms) => ms >= leastMs) ?? Math.ceil(leastMs / DAY_MS) * DAY_MS;
}

/** Lists the starts of the time buckets that cover a range. They follow the reader's own clock. */
export function bucketStarts(startMs: number, endMs: number, stepMs: number): number[] {
  const first = new Date(startMs);
  const clock = (day: number, hour = 0): number =>
    new Date(first.getFullYear(), first.getMonth(), first.getDate() + day, hour).getTime();
  const starts = new Set<number>();
  for (let day = 0; clock(day) <= Math.max(startMs, endMs); day += Math.ceil(stepMs / DAY_MS)) {
    if (stepMs > HOUR_MS) {
      for (let hour = 0; hour < 24; hour += stepMs / HOUR_MS) starts.add(clock(day, hour));
    } else {
      // Short steps go by the time that passes, so an hour that the clock repeats is shown twice.
      for (let ms = clock(day); ms < clock(day + 1); ms += stepMs) starts.add(ms);
    }
  }
  const all = [...starts];
  const firstAt = all.findLastIndex((ms) => ms <= startMs);
  return all.filter((ms, at) => at === firstAt || (at > firstAt && ms <= endMs));
}
