import { DAY_MS, HOUR_MS } from "../../../src/model/time.ts";

export const PRESETS = new Map<string, { label: string; ms?: number }>([
  ["1h", { label: "Last hour", ms: HOUR_MS }],
  ["24h", { label: "Last 24 hours", ms: DAY_MS }],
  ["7d", { label: "Last 7 days", ms: 7 * DAY_MS }],
  ["30d", { label: "Last 30 days", ms: 30 * DAY_MS }],
  ["all", { label: "All time" }],
]);

export interface TimeRange {
  startMs?: number;
  endMs?: number;
}

/** A range is written as a preset's name, or as `<start>-<end>` in milliseconds. */
export function parseRange(text: string): TimeRange {
  const [, start, end] = /^(\d{1,14})-(\d{1,14})$/.exec(text) ?? [];
  if (start !== undefined) return { startMs: Number(start), endMs: Number(end) };
  const ms = PRESETS.get(text)?.ms;
  return { startMs: ms && Date.now() - ms };
}

export function printRange(startMs: number, endMs: number): string {
  return [startMs, endMs].map((ms) => Math.max(Math.round(ms), 0)).join("-");
}

export function rangeFilter({ startMs, endMs }: TimeRange): string {
  const bounds = [startMs && `timestamp >= ${startMs}`, endMs && `timestamp <= ${endMs}`];
  return bounds.filter(Boolean).join(" AND ");
}
