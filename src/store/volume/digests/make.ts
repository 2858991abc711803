import { type SQL, sql } from "drizzle-orm";
import { HOUR_MS } from "../../../model/time.ts";
import { boundRows, commaList, list } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";
import { type ExperimentStarts, readSlices } from "../../sql/search/slices.ts";
import { decoded } from "../../sql/steps.ts";
import { boundScope, type Cell, cellsOf, compileFilter, selectCells } from "../queries/metrics.ts";
import { currentState, TRACES } from "../queries/trace-fields.ts";
import { hourOf, QUARTERS_PREFIX, queryOf, type Section } from "./sections.ts";
import { SHORT_CHARS } from "./tables.ts";
import { isWatched } from "./triggers.ts";

// The calls with which a pass makes digests: it lists hours, stamps them, reads them, and saves.

/** An hour with more traces or spans than this would take too much of a pass. It is scanned. */
export const MOST_IN_HOUR = { traces: 60_000, spans: 1_000_000 };
/** A section with more cells than this in one call is given up. */
const MOST_CELLS = { hourly: 5000, byQuarter: 20_000 };
/** If the hours of one call have more tag keys than this together, no tag is kept. */
const MOST_TAG_KEYS = 4000;

export interface DueHour {
  experimentId: number;
  hour: number;
  traces: number;
  spans: number;
}

/** Holds for the traces `t` of the hour `due`. */
const IS_IN_HOUR = sql.raw(`t.experiment_id = due.experiment_id
  AND t.start_ms BETWEEN due.hour * ${HOUR_MS} AND (due.hour + 1) * ${HOUR_MS} - 1`);

/** Holds if no trace of the hour `due` has a state that time alone will change. */
function isSettled(): SQL {
  return sql`NOT EXISTS (SELECT 1 FROM traces t WHERE ${IS_IN_HOUR} AND t.is_open AND ${currentState()} <> t.state)`;
}

/** Selects from the traces of the hour `due`. It stops when there are too many for a digest. */
function overHour(figure: SQL): SQL {
  return sql`(SELECT ${figure} FROM (SELECT span_count FROM traces t WHERE ${IS_IN_HOUR} LIMIT ${MOST_IN_HOUR.traces + 1}))`;
}

/** Lists due hours that have ended, the latest first. Gives nothing if the triggers are missing. */
export async function listDue(
  volume: Volume,
  nowMs: number,
  limit: number,
): Promise<DueHour[] | undefined> {
  const { watch, due } = await volume.transact("digests.listDue", {
    watch: sql`SELECT 1 WHERE ${isWatched()}`,
    due: sql<Omit<DueHour, "traces" | "spans"> & { size: string }>`
      SELECT experiment_id AS experimentId, hour, ${overHour(sql`json_array(count(*), total(span_count))`)} AS size
      FROM due_hours due WHERE hour < ${hourOf(nowMs)} AND ${isSettled()}
      ORDER BY experiment_id DESC, hour DESC LIMIT ${limit}`,
  });
  if (watch.length === 0) return undefined;
  return due.map(({ size, ...hour }) => {
    const [traces, spans] = JSON.parse(size);
    return { ...hour, traces, spans };
  });
}

/** Leaves these hours without a digest, unless they have gained or lost traces since the listing. */
export async function dismissHours(volume: Volume, hours: DueHour[]): Promise<void> {
  const rows = hours.map(({ experimentId, ...rest }) => ({ experiment_id: experimentId, ...rest }));
  const dismiss = sql`DELETE FROM due_hours WHERE (experiment_id, hour) IN (
    SELECT experiment_id, hour FROM ${boundRows(rows, "experiment_id", "hour", "traces")} due
    WHERE due.traces = ${overHour(sql`count(*)`)})`;
  await volume.repeatable().query("digests.dismiss", dismiss);
}

export interface StampedHour {
  hour: number;
  stamp: string;
  /** The key of every tag that one of its traces may have. Absent if there are too many. */
  tagKeys: string[] | undefined;
}

/** Stamps those of the hours that are still due. Passes that overlap get the same stamp. */
export async function stampHours(
  volume: Volume,
  experimentId: number,
  hours: number[],
): Promise<StampedHour[]> {
  const isChosen = sql`due.experiment_id = ${experimentId} AND due.hour IN ${list(hours)}`;
  const chosen = sql`due_hours due CROSS JOIN traces t ON ${isChosen} AND ${IS_IN_HOUR}`;
  const { stamped, keys } = await volume.repeatable().transact("digests.stamp", {
    stamped: sql<Omit<StampedHour, "tagKeys">>`
      UPDATE due_hours AS due SET stamp = coalesce(stamp, hex(randomblob(6)))
      WHERE ${isChosen} AND ${isSettled()} AND ${isWatched()} RETURNING hour, stamp`,
    keys: sql<{ hour: number; key: string }>`
      SELECT hour, tag.key FROM (SELECT DISTINCT due.hour, t.tags, t.inner_tags, t.stated_tags FROM ${chosen}) sent,
        json_each(json_array(json(sent.tags), json(sent.inner_tags), json(sent.stated_tags))) source,
        json_each(source.value) tag
      UNION SELECT due.hour, l.key FROM ${chosen} CROSS JOIN labels l ON l.trace_id = t.trace_id AND l.kind = 'tag'
      LIMIT ${MOST_TAG_KEYS + 1}`,
  });
  const byHour = Map.groupBy(keys, ({ hour }) => hour);
  return stamped.map(({ hour, stamp }) => {
    const tagKeys = (byHour.get(hour) ?? []).map(({ key }) => key);
    return { hour, stamp, tagKeys: keys.length > MOST_TAG_KEYS ? undefined : tagKeys };
  });
}

/** Cuts a stretch that is too large for one call into slices. */
export async function* slicesOf(
  volume: Volume,
  stretch: ExperimentStarts,
): AsyncGenerator<ExperimentStarts> {
  let { experimentId, fromMs } = stretch;
  for await (const { lastMs } of readSlices(volume, {
    ...stretch,
    operation: "digests.cut",
    table: TRACES.table,
    experimentIds: [experimentId],
    descending: false,
    peers: 1,
    reads: "spans",
    select: () => sql`SELECT 1`,
  })) {
    yield { experimentId, fromMs, toMs: lastMs };
    fromMs = lastMs + 1;
  }
}

/** Gives the cells of each section by its name, or nothing for one that has too many. */
export function readSections(
  volume: Volume,
  sections: Section[],
  stretches: ExperimentStarts[],
): Promise<Record<string, Cell[] | undefined>> {
  const steps = sections.map((section) => {
    const query = queryOf(section);
    const most = section.hourly ? MOST_CELLS.byQuarter : MOST_CELLS.hourly;
    const select = selectCells(query, compileFilter(query), boundScope(stretches), most);
    const step = decoded(select, (rows) => (rows.length > most ? undefined : cellsOf(query, rows)));
    return [section.name, step] as const;
  });
  return volume.transact("digests.read", Object.fromEntries(steps));
}

export interface Digest extends Omit<StampedHour, "tagKeys"> {
  /** Each section as JSON, by its name. The text is empty for a tag's section that is not kept. */
  sections: Map<string, string>;
  /** The latencies in each bin as JSON, by the bin's name. */
  binned: Map<string, string>;
  /** Each roster as JSON, by its name. */
  rosters: Map<string, string>;
}

type Member = [name: string, json: string];

const isByQuarter = ([name]: Member): boolean => name.startsWith(QUARTERS_PREFIX);

function objectOf(members: Member[]): SQL {
  const texts = members.flatMap(([name, json]) => (json ? `${JSON.stringify(name)}:${json}` : []));
  return sql`jsonb(${`{${texts.join()}}`})`;
}

/** Saves the digests whose hours still have their stamps, and gives how many those were. */
export async function saveDigests(
  volume: Volume,
  experimentId: number,
  digests: Digest[],
): Promise<number> {
  const steps = digests.flatMap(({ hour, stamp, sections, binned, rosters }) => {
    const sizes = [...sections, ...rosters].map(
      ([name, { length }]): Member => [name, String(length)],
    );
    const { short = [], long = [] } = Object.groupBy(
      [...sections].filter((member) => !isByQuarter(member)),
      ([, json]) => (json.length <= SHORT_CHARS ? "short" : "long"),
    );
    const bins = [...binned].filter((member) => !isByQuarter(member));
    const quarters = [...sections, ...binned].filter(isByQuarter);
    const unchanged = sql`due_hours WHERE experiment_id = ${experimentId} AND hour = ${hour} AND stamp = ${stamp}`;
    return [
      sql`INSERT INTO digests (experiment_id, hour, stamp, sizes, short, binned, rosters, long, quarters)
        SELECT experiment_id, hour, stamp, ${commaList([sizes, short, bins, [...rosters], long, quarters].map(objectOf))}
        FROM ${unchanged}`,
      sql`DELETE FROM ${unchanged} RETURNING 1`,
    ];
  });
  return (await volume.repeatable().query("digests.save", steps)).length;
}
