import { withFreshTotals } from "../ingest/totals.ts";
import type { Lease } from "../memory/lease.ts";
import { limits, MiB } from "../model/limits.ts";
import type { Storage } from "../store/storage.ts";
import {
  type Cell,
  type MetricQuery,
  readCells,
  tooManyCells,
} from "../store/volume/queries/metrics.ts";

export const AGGREGATIONS = ["COUNT", "SUM", "AVG", "MIN", "MAX", "PERCENTILE"] as const;

/** The memory that is reserved for one slice's list of values, before their number is known. */
const LISTED_VALUES_BYTES = 2 * MiB;
/** The memory that a group, and each distinct value in it, take while they are tallied. */
const GROUP_BYTES = 500;
const VALUE_BYTES = 50;

export interface Aggregation {
  type: (typeof AGGREGATIONS)[number];
  percentile: number;
}

export interface Point {
  group: Cell["group"];
  /** One for each aggregation. */
  values: number[];
}

interface Tally extends Omit<Cell, "values"> {
  /** How often each value occurs. Only a percentile or a count of distinct values fills this. */
  occurrences: Map<number, number>;
}

/** Gives the points in the order of their groups. Percentiles are exact. */
export async function queryMetric(
  storage: Storage,
  query: Omit<MetricQuery, "byValue">,
  aggregations: Aggregation[],
): Promise<Point[]> {
  const { counts, scale = 1 } = query.metric;
  const byValue = counts === "distinct" || aggregations.some(({ type }) => type === "PERCENTILE");
  if (byValue) await storage.lease.hold("rows", LISTED_VALUES_BYTES);
  const tallies = await withFreshTotals(storage, query.experimentIds, (view) =>
    tallyAll(readCells(view, { ...query, byValue }), storage.lease),
  );
  return tallies.sort(byGroup).map((tally) => {
    const { group, sum, min, max, count, occurrences } = tally;
    let sorted: Float64Array | undefined;
    const values = aggregations.map(({ type, percentile }) => {
      if (type === "COUNT") return counts === "distinct" ? occurrences.size : count;
      if (type !== "PERCENTILE")
        return { SUM: sum, AVG: sum / count, MIN: min, MAX: max }[type] / scale;
      sorted ??= new Float64Array([...occurrences.keys()]).sort();
      return percentileOf(tally, sorted, percentile) / scale;
    });
    return { group, values };
  });
}

async function tallyAll(slices: AsyncIterable<Cell[]>, lease: Lease): Promise<Tally[]> {
  const tallies = new Map<string, Tally>();
  let held = 0;
  for await (const cells of slices) {
    for (const { values, ...cell } of cells) {
      const key = JSON.stringify(cell.group);
      const tally = tallies.get(key) ?? { ...cell, count: 0, sum: 0, occurrences: new Map() };
      const { occurrences } = tally;
      held -= occurrences.size + Number(tallies.has(key));
      for (const value of values) occurrences.set(value, (occurrences.get(value) ?? 0) + 1);
      held += occurrences.size + 1;
      if (held > limits.metricCells) throw tooManyCells();
      tally.count += cell.count;
      tally.sum += cell.sum;
      tally.min = Math.min(tally.min, cell.min);
      tally.max = Math.max(tally.max, cell.max);
      tallies.set(key, tally);
    }
    await lease.hold("page", tallies.size * GROUP_BYTES + held * VALUE_BYTES);
  }
  return [...tallies.values()];
}

/** Interpolates between the two nearest values. */
function percentileOf(
  { occurrences, count }: Tally,
  sorted: Float64Array,
  percentile: number,
): number {
  const valueAt = (rank: number): number => {
    let passed = 0;
    for (const value of sorted) {
      passed += occurrences.get(value) as number;
      if (rank < passed) return value;
    }
    return Number.NaN;
  };
  const rank = ((count - 1) * percentile) / 100;
  const below = valueAt(Math.floor(rank));
  return below + (valueAt(Math.ceil(rank)) - below) * (rank % 1);
}

function byGroup({ group: a }: Tally, { group: b }: Tally): number {
  const index = a.findIndex((value, at) => value !== b[at]);
  return (a[index] as string) < (b[index] as string) ? -1 : 1;
}
