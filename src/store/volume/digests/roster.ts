import { crc32 } from "node:zlib";
import { sumOf } from "../../../model/lists.ts";
import type { Cell } from "../queries/metrics.ts";
import type { StoredCell } from "./format.ts";

// A section by user or tag can have thousands of cells, of which a chart shows only the top few. A
// roster tells which those may be, in five bytes a cell: a hash of the cell's value, and a ceiling on
// its sum of one metric.

/** A section with fewer cells has no roster, since reading it whole is quicker than a further call. */
export const ROSTER_FROM_CELLS = 16;

const STEPS_TO_DOUBLE = 5;
/** Each ceiling is this many times the one before, apart from the first two and the last. */
export const CEILING_RATIO = 2 ** (1 / STEPS_TO_DOUBLE);

/** The ceiling that each byte stands for. In picodollars, the last finite one is over $1,700. */
export const CEILINGS = Float64Array.of(
  0,
  ...Array.from({ length: 254 }, (_, step) => 2 ** (step / STEPS_TO_DOUBLE)),
  Number.POSITIVE_INFINITY,
);

type Sums = Pick<Cell, "count" | "beside">;

export interface Roster {
  /** The length of the section as JSON. */
  sectionChars: number;
  /** The number of traces in all the cells. */
  count: number;
  /** For each further metric, its sum and how many cells have it. */
  totals: [sum: number, cells: number][];
  /** These two are in the order of the section's cells. A step is a place in `CEILINGS`. */
  hashes: Int32Array;
  steps: Uint8Array;
}

/** It has 30 bits, which V8 handles as a small integer. */
export function hashOf(value: string): number {
  return crc32(value) >>> 2;
}

function totalOf(cells: Sums[], at: number): Roster["totals"][number] {
  const sums = cells.flatMap(({ beside }) => beside[at] ?? []);
  return [sumOf(sums, Number), sums.length];
}

/** The last item of each cell's group is its value. `metricAt` is a place in the section's metrics. */
export function encodeRoster(
  cells: (Sums & Pick<Cell, "group">)[],
  metricAt: number,
  sectionChars: number,
): string {
  const hashes = Int32Array.from(cells, ({ group }) => hashOf(group.at(-1) as string));
  const steps = Uint8Array.from(cells, ({ count, beside }) => {
    const sum = [count, ...beside][metricAt] ?? 0;
    return CEILINGS.findIndex((ceiling) => ceiling >= sum);
  });
  return JSON.stringify([
    sectionChars,
    sumOf(cells, ({ count }) => count),
    cells[0]?.beside.map((_, at) => totalOf(cells, at)),
    new Uint8Array(hashes.buffer).toBase64(),
    steps.toBase64(),
  ]);
}

export function decodeRoster(json: string): Roster {
  const [sectionChars, count, totals, hashes, steps] = JSON.parse(json);
  return {
    sectionChars,
    count,
    totals,
    hashes: new Int32Array(Uint8Array.fromBase64(hashes).buffer),
    steps: Uint8Array.fromBase64(steps),
  };
}

/** All the section's cells but these, as one. */
export function restOf({ count, totals }: Roster, taken: Sums[]): StoredCell {
  const left = count - sumOf(taken, (cell) => cell.count);
  const beside = totals.map(([sum, cells], at) => {
    const [takenSum, takenCells] = totalOf(taken, at);
    return takenCells < cells ? sum - takenSum : null;
  });
  const figures = { count: left, sum: left, min: 1, max: 1, beside, bins: [] };
  return { timeMs: 0, value: undefined, binPrefix: "", ...figures };
}
