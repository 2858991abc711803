import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../../src/model/time.ts";

type Figure = number | null | undefined;
export type Formatter = (figure: Figure) => string;

/** An unknown figure shows as a dash, never as zero. */
function orDash(format: (figure: number) => string): Formatter {
  return (figure) => (figure === null || figure === undefined ? "–" : format(figure));
}

const numbers = (options: Intl.NumberFormatOptions): ((figure: number) => string) =>
  new Intl.NumberFormat("en-US", options).format;
const threeDigits = numbers({ maximumSignificantDigits: 3 });
const cents = numbers({ style: "currency", currency: "USD" });

export const formatCount = orDash(numbers({ maximumFractionDigits: 0 }));
export const formatCompact = orDash(numbers({ notation: "compact", maximumSignificantDigits: 3 }));
export const formatPercent = orDash((share) => `${formatFraction(share * 100)}%`);
export const formatNumber = orDash((figure) =>
  Math.abs(figure) >= 1000 ? formatCount(figure) : formatFraction(figure),
);
export const formatCost = orDash((usd) => (usd >= 0.1 ? cents(usd) : `$${threeDigits(usd)}`));

/** Rounds to three digits, or to as many more as keep a figure such as 0.9996 from looking whole. */
function formatFraction(figure: number): string {
  let digits = 3;
  const looksWhole = (): boolean => Number.isInteger(Number(figure.toPrecision(digits)));
  while (digits < 12 && looksWhole()) digits++;
  return numbers({ maximumSignificantDigits: digits })(figure);
}

function inUnits(units: [name: string, size: number][]): Formatter {
  return orDash((figure) => {
    const [name, size] = units.findLast((unit, at) => at === 0 || figure >= unit[1]) ?? ["", 1];
    return `${threeDigits(Number((figure / size).toFixed(2)))} ${name}`;
  });
}

export const formatDuration = inUnits([
  ["ms", 1],
  ["s", 1000],
  ["min", MINUTE_MS],
  ["h", HOUR_MS],
  ["d", DAY_MS],
]);

export const formatBytes = inUnits([
  ["B", 1],
  ["KB", 1e3],
  ["MB", 1e6],
  ["GB", 1e9],
  ["TB", 1e12],
]);

const dayAndTime: Intl.DateTimeFormatOptions = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
};
const thisYear = new Intl.DateTimeFormat(undefined, { ...dayAndTime, second: "2-digit" });
const otherYear = new Intl.DateTimeFormat(undefined, { ...dayAndTime, year: "numeric" });

export const formatTime = orDash((ms) => {
  const year = new Date(ms).getFullYear();
  if (Number.isNaN(year)) return String(ms);
  return (year === new Date().getFullYear() ? thisYear : otherYear).format(ms);
});

/**
 * Labels a tick on a chart's time axis: with the year at New Year, with the date at any other
 * midnight, and otherwise with the time of day.
 */
export function formatTick(ms: number): string {
  const date = new Date(ms);
  const { month, day, ...time } = dayAndTime;
  const isMidnight = date.getHours() === 0 && date.getMinutes() === 0;
  if (isMidnight && date.getMonth() === 0 && date.getDate() === 1) return `${date.getFullYear()}`;
  return date.toLocaleString(undefined, isMidnight ? { month, day } : time);
}

export function formatExactTime(ns: bigint): string {
  const fraction = String(ns % 1_000_000_000n).padStart(9, "0");
  return new Date(Number(ns / 1_000_000n)).toISOString().replace(/\d{3}Z$/, `${fraction}Z`);
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}
