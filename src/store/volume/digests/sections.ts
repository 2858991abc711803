import { type SQL, sql } from "drizzle-orm";
import { HOUR_MS } from "../../../model/time.ts";
import { parseFilters } from "../../../search/parse.ts";
import { isValidTagKey } from "../../../translate/trace-tags.ts";
import type { StartRange } from "../../sql/search/slices.ts";
import { START } from "../../sql/search/start-range.ts";
import { dimensionOf } from "../queries/metric-dimensions.ts";
import { type Metric, VIEWS, type View } from "../queries/metric-views.ts";
import type { MetricQuery } from "../queries/metrics.ts";

// A digest has sections, each of which holds the cells of one metric query. This file says which
// queries those are. What they mean is left to the views and dimensions that a scan uses too.

/** The midnight of every time zone is a whole number of quarters of an hour from UTC's. */
export const QUARTER_MS = HOUR_MS / 4;

/** Hours are numbered from the start of 1970. */
export function hourOf(timeMs: number): number {
  return Math.floor(timeMs / HOUR_MS);
}

export function rangeOfHour(hour: number): StartRange {
  return { fromMs: hour * HOUR_MS, toMs: (hour + 1) * HOUR_MS - 1 };
}

export interface Section {
  name: string;
  view: View;
  /** The first has its count, sum, least and greatest value. The others have only their sums. */
  metrics: Metric[];
  /**
   * The names of its one dimension, if it has one. Every row must have a value of it, so that the
   * section also answers a query without the dimension.
   */
  dimension: string[];
  filter?: string;
  /** Whether it has every value of its first metric, which must be a whole number from 0 up. */
  byValue?: boolean;
  /** Whether its dimension may have very many values. It then has a roster, and no quarters. */
  isRanking?: boolean;
  /** If its cells are of quarters of an hour: the section that has the same for whole hours. */
  hourly?: Section;
}

const { TRACES, SPANS, CALLS, ASSESSMENTS } = VIEWS;

const named = ({ metrics }: View, ...names: string[]): Metric[] =>
  names.map((name) => metrics.get(name) as Metric);
const spendOf = ({ metrics }: View): Metric[] =>
  [...metrics.values()].filter(({ isSpend }) => isSpend);

function ranking(name: string, dimension = [name]): Section {
  const metrics = named(TRACES, "trace_count", "total_cost", "unpriced_calls");
  return { name, view: TRACES, metrics, dimension, isRanking: true };
}

const ASSESSED = {
  view: ASSESSMENTS,
  metrics: named(ASSESSMENTS, "assessment_value"),
  dimension: ["assessment_name"],
};

/** A query takes the first of these that answers it. */
export const SECTIONS: Section[] = [
  {
    name: "states",
    view: TRACES,
    metrics: [...named(TRACES, "trace_count"), ...spendOf(TRACES)],
    dimension: ["trace_status", "status"],
  },
  {
    name: "latency",
    view: TRACES,
    metrics: named(TRACES, "latency"),
    dimension: [],
    byValue: true,
  },
  ranking("user"),
  {
    name: "calls",
    view: CALLS,
    metrics: [...named(CALLS, "call_count"), ...spendOf(CALLS)],
    dimension: ["model", "model_family"],
  },
  {
    name: "spend",
    view: SPANS,
    metrics: spendOf(SPANS),
    dimension: ["span_model_name", "model", "model_family"],
  },
  {
    name: "failures",
    view: SPANS,
    metrics: named(SPANS, "span_count"),
    dimension: ["span_name"],
    filter: "span.type = 'TOOL' AND span.status = 'ERROR'",
  },
  { name: "assessed", ...ASSESSED },
  { name: "feedback", ...ASSESSED, filter: "assessment.type = 'feedback'" },
];

const TAG_PREFIX = "tag.";

/** Stands for the section of every tag that none of a digest's traces has. No tag has this key. */
export const ABSENT_TAG: Section = ranking(`${TAG_PREFIX}*`, []);

/** The tag `name` and some of MLflow's are derived, so a trace has them without storing them. */
export function sectionOfTag(key: string): Section | undefined {
  const isStored = isValidTagKey(key) && key !== "name" && !key.startsWith("mlflow.");
  return isStored ? ranking(TAG_PREFIX + key) : undefined;
}

export function isOfTag({ name }: Pick<Section, "name">): boolean {
  return name.startsWith(TAG_PREFIX);
}

/** The sections that may answer a query with this dimension. */
export function sectionsFor(dimension = ""): Section[] {
  const ofTag = isOfTag({ name: dimension }) && sectionOfTag(dimension.slice(TAG_PREFIX.length));
  return ofTag ? [ofTag] : SECTIONS;
}

/** Starts the name of everything that a digest keeps by the quarter. */
export const QUARTERS_PREFIX = "q.";

/** Starts the name of every roster. */
export const ROSTER_PREFIX = "r.";

/** The names of a section's rosters, in the order of its metrics: by traces, and by cost. */
export function rostersOf({ name, isRanking }: Section): string[] {
  return isRanking ? ["traces", "cost"].map((metric) => `${ROSTER_PREFIX}${metric}.${name}`) : [];
}

/** The section that has the same by the quarter, for time buckets that start within an hour. */
export function quartersOf(hourly: Section): Section | undefined {
  return hourly.isRanking ? undefined : { ...hourly, name: QUARTERS_PREFIX + hourly.name, hourly };
}

/** The section that a pass reads for this one. It adds up quarters itself, which saves a scan. */
export function finestOf(section: Section): Section {
  return quartersOf(section) ?? section;
}

/** Whether a row's time bucket can differ from its trace's. */
export function hasOwnTime({ view }: Section): boolean {
  return view.timeMs !== START;
}

/** The unit in which a section's cells give their times. They give none if all are of one hour. */
export function timeUnitOf(section: Section): number | undefined {
  if (section.hourly) return QUARTER_MS;
  return hasOwnTime(section) ? HOUR_MS : undefined;
}

/**
 * The query that makes a section, for any scope. A group is the hour of the trace, then the time of
 * the row if the cells give one, and then the dimension.
 */
export function queryOf(section: Section): MetricQuery {
  const { view, metrics, dimension, filter, byValue = false } = section;
  const unitMs = timeUnitOf(section);
  const inUnits = (timeMs: SQL, ms: number): SQL => sql`${timeMs} / ${sql.raw(String(ms))}`;
  const times = [inUnits(START, HOUR_MS), ...(unitMs ? [inUnits(view.timeMs, unitMs)] : [])];
  return {
    view,
    metric: metrics[0] as Metric,
    beside: metrics.slice(1),
    dimensions: [
      ...times.map((time) => ({ name: "time", sql: time })),
      ...dimension.slice(0, 1).map((name) => dimensionOf(view, name, metrics)),
    ],
    filter: parseFilters([filter]),
    byValue,
    bucketMs: undefined,
    experimentIds: [],
    startMs: 0,
    endMs: 0,
  };
}
