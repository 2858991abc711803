export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
const UNIT_MS = { m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };

/** A write is dated when its request begins, so it may be stored this long after its date. */
export const WRITE_DELAY_MS = MINUTE_MS;

/** Reads MLflow's durations: `90m`, `12h`, `7d`. Undefined for anything else. */
export function durationMs(text: string): number | undefined {
  const match = /^([1-9]\d{0,30})([mhd])$/.exec(text);
  return match ? Number(match[1]) * UNIT_MS[match[2] as keyof typeof UNIT_MS] : undefined;
}

/**
 * A time outside these years comes from a clock that was not set, or is in another unit than
 * nanoseconds. It dates a trace only if none of the trace's other times is believable.
 */
export const BELIEVABLE_MS = { from: Date.UTC(2015, 0), to: Date.UTC(2100, 0) };

export function isBelievable(ms: number): boolean {
  return ms >= BELIEVABLE_MS.from && ms <= BELIEVABLE_MS.to;
}

/** Rounds down. */
export function msFromNs(ns: bigint): number {
  return Number(ns / 1_000_000n);
}
