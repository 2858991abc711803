import { type SQL, sql } from "drizzle-orm";
import { MiB } from "../../../model/limits.ts";
import { HOUR_MS } from "../../../model/time.ts";
import { boundRows, jsonMember, list } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";
import type { ExperimentStarts } from "../../sql/search/slices.ts";
import {
  boundScope,
  type Cell,
  type CompiledFilter,
  cellsOf,
  type MetricQuery,
  readsOf,
  scopeOf,
  selectCells,
} from "../queries/metrics.ts";
import type { Occurrences } from "./format.ts";
import { isOfTag, QUARTERS_PREFIX, ROSTER_PREFIX, type Section } from "./sections.ts";
import { SHORT_CHARS } from "./tables.ts";
import { isWatched } from "./triggers.ts";

// The calls with which a metric query reads digests, and scans the gaps between them.

/** The most text of sections that one call gives. */
export const CHARS_PER_CALL = 1.5 * MiB;

/** The most that one call scans. With these weights, that is as much as a slice. */
export const WEIGHT_PER_CALL = 80_000;
const WEIGHTS = {
  index: { trace: 5, span: 0 },
  rows: { trace: 20, span: 0 },
  spans: { trace: 20, span: 2 },
};
/** A gap's traces are counted up to this number. */
const COUNTED_TRACES = 50_000;

/** What a query takes from digests. */
export interface Wanted {
  section: Section;
  /** Read in its place: by the quarter in `quarteredHours`, or for a tag that a digest lacks. */
  standIn: Section;
  /** The hours that lie wholly in its range. Both bounds are inclusive. */
  firstHour: number;
  lastHour: number;
  /** The hours within which a time bucket starts, and which can be read by the quarter. */
  quarteredHours: number[];
  /** The others within which one starts. They are scanned. */
  splitHours: number[];
  /** Read in its place by a digest that has it, if only the top groups are told apart. */
  roster: string | undefined;
}

export interface FoundDigest {
  id: number;
  stamp: string;
  hour: number;
  /** The section or the roster that answers the query, and its length as JSON. */
  name: string;
  size: number;
  /** The section itself, unless all of them together are too long for one call. */
  json: string | null;
}

/** Traces that no digest covers. Its bounds are the starts of the first and the last of them. */
export interface Gap extends ExperimentStarts {
  weight: number;
  /** Set if it has too many traces to count, so that `weight` is too low. */
  isVast: boolean;
}

export interface Coverage {
  digests: FoundDigest[];
  /** The gaps that are still to be scanned. If one call can scan them all, this one has done so. */
  gaps: Gap[];
  cells: Cell[];
}

/** Thrown if a digest that an earlier call saw has been deleted, so that a query must start again. */
export class DigestGone extends Error {}

/** What the digest `d` keeps under a name. `column` has it, unless it goes by the quarter. */
function kept(name: SQL, column: SQL, within = sql`''`): SQL {
  return sql`iif(${name} GLOB ${`${QUARTERS_PREFIX}*`}, d.quarters, ${column}) -> ('$."' || ${name} || '"' || ${within})`;
}

const COLUMN = sql`CASE WHEN found.name GLOB ${`${ROSTER_PREFIX}*`} THEN d.rosters
  WHEN found.size <= ${SHORT_CHARS} THEN d.short ELSE d.long END`;
/** The section or the roster of the digest `d` that `found` names. */
const SECTION = kept(sql`found.name`, COLUMN);

/** Defines the table `found`, of the digests that have what is wanted. */
function withFound(experiments: SQL, wanted: Wanted): SQL {
  const { section, standIn, roster = "", firstHour, lastHour, quarteredHours, splitHours } = wanted;
  const sizeOf = (name: string): SQL => jsonMember(sql`d.sizes`, name);
  const takesStandIn = isOfTag(section)
    ? sql`${sizeOf(section.name)} ISNULL`
    : sql`d.hour IN ${list(quarteredHours)}`;
  const takesRoster = roster ? sql`${sizeOf(roster)} NOTNULL` : sql`false`;
  const ofChosen = (part: (name: string) => unknown): SQL =>
    sql`CASE WHEN ${takesRoster} THEN ${part(roster)} WHEN ${takesStandIn} THEN ${part(standIn.name)}
      ELSE ${part(section.name)} END`;
  // `isWatched` is under `iif` so that SQLite leaves it out when there are no digests.
  return sql`WITH found AS MATERIALIZED (
    SELECT d.id, d.stamp, d.experiment_id, d.hour, ${ofChosen(String)} AS name, ${ofChosen(sizeOf)} AS size
    FROM ${experiments} experiment CROSS JOIN digests d ON d.experiment_id = experiment.value
    WHERE d.hour BETWEEN ${firstHour} AND ${lastHour} AND +d.hour NOT IN ${list(splitHours)}
      AND iif(size > 0, ${isWatched()}, false))`;
}

/** Finds what the digests have of a query and what they lack, as of one moment. */
export async function loadCoverage(
  volume: Volume,
  query: MetricQuery,
  filter: CompiledFilter,
  wanted: Wanted,
): Promise<Coverage> {
  const experiments = list([...new Set(query.experimentIds)]);
  const found = withFound(experiments, wanted);
  const { trace, span } = WEIGHTS[readsOf(query, filter)];
  const inGap = sql`traces WHERE experiment_id = gap.value AND start_ms BETWEEN gap.fromMs AND gap.toMs`;
  // Each digest ends the gap before it and starts the next. The end of the range ends the last.
  const gaps = sql`${found}, gaps AS MATERIALIZED (
    SELECT *, (SELECT max(count(*) * ${trace}, total(span_count) * ${span})
      FROM (SELECT span_count FROM ${inGap} LIMIT ${COUNTED_TRACES})) AS weight
    FROM (
      SELECT value, toMs, lag(nextMs, 1, ${query.startMs}) OVER (PARTITION BY value ORDER BY toMs) AS fromMs
      FROM (SELECT experiment_id AS value, hour * ${HOUR_MS} - 1 AS toMs, (hour + 1) * ${HOUR_MS} AS nextMs FROM found
        UNION ALL SELECT value, ${query.endMs}, NULL FROM ${experiments})) gap
    WHERE fromMs <= toMs)`;
  const areFew = sql`(SELECT total(weight) FROM gaps) <= ${WEIGHT_PER_CALL}`;
  const { digests, left, rows } = await volume.transact("metrics", {
    digests: sql<FoundDigest>`${found}
      SELECT found.id, found.stamp, found.hour, name, size,
        iif((SELECT total(size) FROM found) <= ${CHARS_PER_CALL}, ${SECTION}, NULL) AS json
      FROM found CROSS JOIN digests d ON d.id = found.id`,
    left: sql<Omit<Gap, "isVast">>`${gaps}
      SELECT value AS experimentId, weight,
        (SELECT min(start_ms) FROM ${inGap}) AS fromMs, (SELECT max(start_ms) FROM ${inGap}) AS toMs
      FROM gaps gap WHERE weight > 0 AND NOT ${areFew}`,
    rows: sql`${gaps} ${selectCells(query, filter, scopeOf(sql`(SELECT * FROM gaps WHERE ${areFew})`))}`,
  });
  return {
    digests,
    gaps: left.map((gap) => ({ ...gap, isVast: gap.weight >= COUNTED_TRACES * trace })),
    cells: cellsOf(query, rows),
  };
}

export async function scanGaps(
  volume: Volume,
  query: MetricQuery,
  filter: CompiledFilter,
  gaps: Gap[],
): Promise<Cell[]> {
  return cellsOf(
    query,
    await volume.query("metrics", selectCells(query, filter, boundScope(gaps))),
  );
}

/** Gives what `part` selects from each of these digests, in their order. */
async function loadParts<T extends Pick<FoundDigest, "id" | "stamp">>(
  volume: Volume,
  digests: T[],
  keys: (keyof T & string)[],
  part: SQL,
): Promise<string[]> {
  // A digest is named more than once if the bins of several of its quarters are wanted.
  const numbered = digests.map((digest, place) => ({ ...digest, place }));
  const rows = await volume.query(
    "metrics.digests",
    sql<{ place: number; json: string }>`SELECT found.place, ${part} AS json
      FROM ${boundRows(numbered, "place", "id", "stamp", ...keys)} found
      CROSS JOIN digests d ON d.id = found.id AND d.stamp = found.stamp`,
  );
  if (rows.length < digests.length) throw new DigestGone();
  return rows.sort((a, b) => a.place - b.place).map(({ json }) => json);
}

export function loadSections(volume: Volume, digests: FoundDigest[]): Promise<string[]> {
  return loadParts(volume, digests, ["name", "size"], SECTION);
}

/** Gives, for each digest, the cells at these places of its section, in the form of a section. */
export function loadCellsAt(
  volume: Volume,
  digests: (FoundDigest & { places: number[] })[],
): Promise<string[]> {
  const cell = kept(sql`found.name`, COLUMN, sql`'[' || place.value || ']'`);
  const cells = sql`(SELECT json_group_array(${cell}) FROM json_each(found.places) place)`;
  return loadParts(volume, digests, ["name", "size", "places"], cells);
}

export interface WantedBins extends Pick<FoundDigest, "id" | "stamp"> {
  binNames: string[];
}

/** Gives, for each digest, the values in each of its wanted bins. A bin without any is null. */
export async function loadBins(
  volume: Volume,
  digests: WantedBins[],
): Promise<(Occurrences | null)[][]> {
  const values = sql`(SELECT json_group_array(${kept(sql`bin.value`, sql`d.binned`)}) FROM json_each(found.binNames) bin)`;
  return (await loadParts(volume, digests, ["binNames"], values)).map((json) => JSON.parse(json));
}
