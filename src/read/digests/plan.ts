import { isDeepStrictEqual } from "node:util";
import { HOUR_MS } from "../../model/time.ts";
import { parseFilters } from "../../search/parse.ts";
import type { Filter } from "../../search/syntax.ts";
import type { StoredCell } from "../../store/volume/digests/format.ts";
import type { Wanted } from "../../store/volume/digests/load.ts";
import {
  ABSENT_TAG,
  hasOwnTime,
  hourOf,
  isOfTag,
  QUARTER_MS,
  quartersOf,
  rostersOf,
  type Section,
  sectionsFor,
} from "../../store/volume/digests/sections.ts";
import type { Cell, MetricQuery } from "../../store/volume/queries/metrics.ts";

/** How a query is answered from one section of the digests. */
export interface DigestPlan extends Wanted {
  percentiles: number[];
  /** How many groups are told apart, or 0 for all. */
  top: number;
  /** Gives the cell that a scan would have given for these rows, if it would have given one. */
  cellOf(stored: StoredCell): Cell | undefined;
}

/** Gives nothing if digests cannot answer any part of the query. */
export function planDigests(
  query: MetricQuery,
  aggregations: { type: string; percentile: number }[],
  top = 0,
): DigestPlan | undefined {
  const { bucketMs = [], dimensions } = query;
  const needsOnlySum = aggregations.every(({ type }) => type === "SUM");
  const section = sectionsFor(dimensions[0]?.name).find((each) =>
    answers(each, query, needsOnlySum),
  );
  const firstHour = Math.ceil(query.startMs / HOUR_MS);
  const lastHour = hourOf(query.endMs + 1) - 1;
  if (!section || firstHour > lastHour || query.earliestEndMs !== undefined) return undefined;
  const reading = chooseReading(section, bucketMs);
  if (!reading) return undefined;
  const isRanked = top > 0 && dimensions.length > 0 && !query.bucketMs;
  return {
    ...reading,
    firstHour,
    lastHour,
    top,
    roster: isRanked ? rostersOf(section)[section.metrics.indexOf(query.metric)] : undefined,
    percentiles: aggregations.flatMap((each) =>
      each.type === "PERCENTILE" ? each.percentile : [],
    ),
    cellOf: converter(section, query),
  };
}

/** Chooses which hours are read whole, and which by the quarter, so that no cell is in two buckets. */
function chooseReading(
  section: Section,
  bucketMs: number | number[],
): Omit<Wanted, "firstHour" | "lastHour" | "roster"> | undefined {
  const quarters = quartersOf(section);
  const withinHours = [bucketMs].flat().filter((ms) => ms % HOUR_MS !== 0);
  const { quartered = [], split = [] } = Object.groupBy(withinHours, (ms) =>
    quarters && ms % QUARTER_MS === 0 ? "quartered" : "split",
  );
  // An interval may split any hour. A span may lie in a split hour although its trace does not.
  if (withinHours.length > 0 && (!Array.isArray(bucketMs) || hasOwnTime(section))) {
    if (!quarters || split.length > 0) return undefined;
    return { section: quarters, standIn: quarters, quarteredHours: [], splitHours: [] };
  }
  return {
    section,
    standIn: isOfTag(section) ? ABSENT_TAG : (quarters ?? section),
    quarteredHours: quartered.map(hourOf),
    splitHours: split.map(hourOf),
  };
}

function answers(section: Section, query: MetricQuery, needsOnlySum: boolean): boolean {
  const { view, metric, beside, dimensions, filter, byValue } = query;
  return (
    section.view === view &&
    [metric, ...beside].every((each) => section.metrics.includes(each)) &&
    (section.metrics[0] === metric || needsOnlySum) &&
    (section.byValue || !byValue) &&
    dimensions.length <= 1 &&
    dimensions.every(({ name }) => section.dimension.includes(name)) &&
    isDeepStrictEqual(shapeOf(filter), shapeOf(parseFilters([section.filter])))
  );
}

/** A filter without the places of its words, so that spaces and quotes make no difference. */
function shapeOf(filter: Filter): unknown[] {
  if (filter.kind === "not") return [filter.kind, shapeOf(filter.part)];
  if (filter.kind !== "comparison") return [filter.kind, ...filter.parts.map(shapeOf)];
  return [filter.operator, ...[filter.field, ...filter.values].map(({ text }) => text)];
}

function converter(section: Section, query: MetricQuery): DigestPlan["cellOf"] {
  const { bucketMs } = query;
  const [dimension] = query.dimensions;
  const metricAt = section.metrics.indexOf(query.metric);
  const besideAt = query.beside.map((metric) => section.metrics.indexOf(metric));
  return (stored) => {
    const sumAt = (at: number): number | null =>
      at > 0 ? (stored.beside[at - 1] ?? null) : stored.count > 0 ? stored.sum : null;
    const [sum, beside] = [sumAt(metricAt), besideAt.map(sumAt)];
    if (sum === null && beside.every((each) => each === null)) return undefined;

    const group: Cell["group"] = [];
    if (bucketMs) {
      const bucket = bucketOf(stored.timeMs, bucketMs);
      if (bucket === undefined) return undefined;
      group.push(bucket);
    }
    if (dimension) {
      // The stand-in for a tag that no trace has is stored without a value.
      const value = stored.value ?? "";
      group.push(dimension.groupOf?.(value) ?? value);
    }
    // If only its sum is stored, the count of a metric need only tell whether any row has it.
    const count = metricAt === 0 ? stored.count : Number(sum !== null);
    return { group, count, sum: sum ?? 0, min: stored.min, max: stored.max, beside, values: [] };
  };
}

function bucketOf(timeMs: number, bucketMs: number | number[]): number | undefined {
  return Array.isArray(bucketMs)
    ? bucketMs.findLast((startMs) => startMs <= timeMs)
    : timeMs - (timeMs % bucketMs);
}
