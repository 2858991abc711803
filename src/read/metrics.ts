import { withFreshTotals } from "../ingest/totals.ts";
import { atOnce, CALLS_AT_ONCE } from "../model/at-once.ts";
import { MiB } from "../model/limits.ts";
import { tracesAcross } from "../store/placement/session-values.ts";
import { overlap } from "../store/sql/search/slices.ts";
import type { Storage } from "../store/storage.ts";
import { DigestGone } from "../store/volume/digests/load.ts";
import type { Metric } from "../store/volume/queries/metric-views.ts";
import {
  type Cell,
  compileFilter,
  type MetricQuery,
  readCells,
} from "../store/volume/queries/metrics.ts";
import { type DigestPlan, planDigests } from "./digests/plan.ts";
import { DigestReader } from "./digests/reader.ts";
import { TopInDoubt } from "./digests/shortlist.ts";
import { keyOf, neighboursIn, Tallies, type Tally } from "./tallies.ts";

export const AGGREGATIONS = ["COUNT", "SUM", "AVG", "MIN", "MAX", "PERCENTILE"] as const;

/** The memory that is reserved for one slice's list of values, before their number is known. */
const LISTED_VALUES_BYTES = 2 * MiB;
const DIGEST_ATTEMPTS = 4;

export interface Aggregation {
  type: (typeof AGGREGATIONS)[number];
  percentile: number;
}

export interface Point {
  /** If `isOthers` is set, this has only the time bucket, if any. */
  group: Cell["group"];
  /** One for each aggregation, and then for each metric of `beside`. Undefined if no row has it. */
  values: (number | undefined)[];
  /** Whether the point stands for all the groups that are not among the top ones. */
  isOthers: boolean;
}

/**
 * Gives the points in the order of their groups. With `top`, it gives that many groups, the highest
 * first, and the rest as one. Percentiles are exact.
 */
export async function queryMetric(
  storage: Storage,
  query: Omit<MetricQuery, "byValue">,
  aggregations: Aggregation[],
  top?: number,
): Promise<Point[]> {
  const { metric, beside, dimensions } = query;
  const byValue =
    metric.counts === "distinct" || aggregations.some(({ type }) => type === "PERCENTILE");
  const tallies = await tallyQuery(storage, { ...query, byValue }, aggregations, top);
  const timeKeys = query.bucketMs ? 1 : 0;
  const scoreOf = (tally: Tally): number =>
    aggregate(tally, metric, aggregations.slice(0, 1))[0] ?? Number.NEGATIVE_INFINITY;
  const ordered = top ? keepTop(tallies, top, timeKeys, scoreOf) : tallies.sort(byGroup);
  return ordered.map((tally) => ({
    group: tally.group,
    values: [
      ...aggregate(tally, metric, aggregations),
      ...tally.beside.map((sum, at) => (sum === null ? undefined : sum / (beside[at]?.scale ?? 1))),
    ],
    isOthers: tally.group.length < timeKeys + dimensions.length,
  }));
}

/**
 * With `top`, some of the groups that are not among the top ones may come as one, whose group is empty.
 * A digest seldom goes while it is being read. If that keeps happening, the traces are scanned.
 */
async function tallyQuery(
  storage: Storage,
  query: MetricQuery,
  aggregations: Aggregation[],
  top: number | undefined,
): Promise<Tally[]> {
  let plan = planDigests(query, aggregations, top);
  for (let attempt = 1; ; attempt++) {
    try {
      return await tallyVolumes(storage, query, attempt <= DIGEST_ATTEMPTS ? plan : undefined);
    } catch (error) {
      if (error instanceof TopInDoubt) plan = planDigests(query, aggregations);
      else if (!(error instanceof DigestGone)) throw error;
    }
  }
}

function tallyVolumes(storage: Storage, query: MetricQuery, plan?: DigestPlan): Promise<Tally[]> {
  const { experimentIds, startMs: fromMs, endMs: toMs } = query;
  const { lease } = storage;
  const { usedFields } = compileFilter(query).compiler;
  return withFreshTotals(storage, experimentIds, async (all) => {
    const filter = compileFilter(query, await tracesAcross(all, experimentIds, usedFields));
    const volumes = all.flatMap((holder) =>
      overlap(holder, { fromMs, toMs }) ? holder.volume : [],
    );
    const slicesAtOnce = Math.min(volumes.length, CALLS_AT_ONCE);
    if (query.byValue) await lease.hold("rows", slicesAtOnce * LISTED_VALUES_BYTES);
    const tallies = new Tallies();
    const add = (cells: Cell[], otherBytes = 0): Promise<void> => {
      for (const cell of cells) tallies.addCell(cell);
      return lease.hold("page", tallies.bytes + otherBytes);
    };
    if (plan) {
      await new DigestReader({ query, filter, plan, tallies, lease, add }).read(volumes);
    } else {
      await atOnce(volumes, async (volume) => {
        for await (const cells of readCells(volume, query, filter, volumes.length)) {
          await add(cells);
        }
      });
    }
    return tallies.all;
  });
}

/**
 * A group is scored over the whole range, so that every time bucket has the same top groups.
 * `timeKeys` is 1 if a group starts with its bucket, and otherwise 0.
 */
function keepTop(
  tallies: Tally[],
  top: number,
  timeKeys: number,
  scoreOf: (tally: Tally) => number,
): Tally[] {
  const nameOf = ({ group }: Tally): Cell["group"] => group.slice(timeKeys);
  const best = (timeKeys > 0 ? Tallies.regrouped(tallies, nameOf) : tallies)
    .filter(({ group }) => group.length > 0)
    .map((tally) => ({ tally, score: scoreOf(tally) }))
    .sort((a, b) => b.score - a.score || byGroup(a.tally, b.tally))
    .slice(0, top);
  const places = new Map(best.map(({ tally }, place) => [keyOf(tally.group), place]));
  const placeOf = (tally: Tally): number => places.get(keyOf(nameOf(tally))) ?? top;
  const timeOf = ({ group }: Tally): number => (timeKeys > 0 ? (group[0] as number) : 0);
  return Tallies.regrouped(tallies, (tally) =>
    placeOf(tally) < top ? tally.group : tally.group.slice(0, timeKeys),
  ).sort((a, b) => timeOf(a) - timeOf(b) || placeOf(a) - placeOf(b));
}

function aggregate(tally: Tally, metric: Metric, aggregations: Aggregation[]): Point["values"] {
  const { counts, scale = 1 } = metric;
  const { sum, min, max, count, occurrences } = tally;
  let neighboursOf: ReturnType<typeof neighboursIn> | undefined;
  return aggregations.map(({ type, percentile }) => {
    if (type === "COUNT") return counts === "distinct" ? (occurrences?.size ?? 0) : count;
    if (count === 0) return undefined;
    if (type !== "PERCENTILE")
      return { SUM: sum, AVG: sum / count, MIN: min, MAX: max }[type] / scale;
    neighboursOf ??= neighboursIn(tally);
    const { below, above, share } = neighboursOf(percentile);
    return (below + (above - below) * share) / scale;
  });
}

function byGroup({ group: a }: Tally, { group: b }: Tally): number {
  const index = a.findIndex((value, at) => value !== b[at]);
  return (a[index] as string) < (b[index] as string) ? -1 : 1;
}
