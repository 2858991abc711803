import { recompute, SPANS_PER_CALL } from "../ingest/totals.ts";
import { MiB } from "../model/limits.ts";
import { chunksWithin, sumOf } from "../model/lists.ts";
import { Tallies } from "../read/tallies.ts";
import { loadRules } from "../store/control/rules.ts";
import type { ExperimentStarts } from "../store/sql/search/slices.ts";
import type { InVolume, Volume } from "../store/storage.ts";
import {
  type DueHour,
  dismissHours,
  listDue,
  MOST_IN_HOUR,
  readSections,
  type StampedHour,
  saveDigests,
  slicesOf,
  stampHours,
} from "../store/volume/digests/make.ts";
import {
  ABSENT_TAG,
  finestOf,
  rangeOfHour,
  SECTIONS,
  type Section,
  sectionOfTag,
} from "../store/volume/digests/sections.ts";
import { startWatching } from "../store/volume/digests/triggers.ts";
import { listStale } from "../store/volume/traces/totals.ts";
import type { Budget } from "./budget.ts";
import { assembleDigest } from "./digest.ts";

const HOURS_PER_LISTING = 200;
const STALE_PER_LISTING = 2000;
/** Totals are computed in the Worker, which takes several times as long for a span as SQL does. */
const STALE_SPAN_WEIGHT = 10;
/** An hour with fewer traces and fewer spans than this is quick to scan, and not worth the bytes. */
const LEAST_IN_HOUR = { traces: 64, spans: 500 };
/** One call reads this many spans, or a tenth as many traces. */
const WEIGHT_PER_CALL = 40_000;
/** Each tag takes a further scan of the traces. */
const MOST_TAGS = 8;
/** Past this, the section that takes the most memory is given up. */
const TALLIES_BYTES = 12 * MiB;

const weightOf = ({ traces, spans }: DueHour): number => Math.max(traces * 10, spans);

function deservesDigest({ hour, traces, spans }: DueHour): boolean {
  const hasEnough = traces >= LEAST_IN_HOUR.traces || spans >= LEAST_IN_HOUR.spans;
  // SQLite divides towards zero, so the hours up to 0 are not cut as the others are.
  return hour > 0 && hasEnough && traces <= MOST_IN_HOUR.traces && spans <= MOST_IN_HOUR.spans;
}

/** Makes the digests of the hours that are due. Gives whether any are left. */
export async function digestDue(
  storage: InVolume,
  budget: Budget,
  nowMs: number,
): Promise<boolean> {
  const { volume } = storage;
  if (volume.isFull) return false;
  for (;;) {
    const due = await listDue(volume, nowMs, HOURS_PER_LISTING);
    if (due?.length === 0) return false;
    if (budget.isSpent) return true;
    if (due === undefined) {
      await startWatching(volume);
      continue;
    }
    const { worthy = [], others } = Object.groupBy(due, (hour) =>
      deservesDigest(hour) ? "worthy" : "others",
    );
    if (others) await dismissHours(volume, others);
    let saved = 0;
    for (const [experimentId, own] of Map.groupBy(worthy, (hour) => hour.experimentId)) {
      await refreshTotals(storage, experimentId, budget);
      for (const hours of chunksWithin(own, WEIGHT_PER_CALL, weightOf)) {
        if (budget.isSpent) return true;
        saved += await digestHours(volume, experimentId, hours);
        budget.spend(sumOf(hours, weightOf));
      }
    }
    // An hour that was written to meanwhile is left to the next pass.
    if (due.length < HOURS_PER_LISTING) return saved < worthy.length;
  }
}

/**
 * A restore leaves some totals stale. The first chart would recompute them, and so delete the digests
 * that it came to read.
 */
async function refreshTotals(
  { control, volume }: InVolume,
  experimentId: number,
  budget: Budget,
): Promise<void> {
  while (!budget.isSpent) {
    const stale = await listStale(volume, [experimentId], STALE_PER_LISTING);
    if (stale.length === 0) return;
    const { prices } = await loadRules(control);
    for (const chunk of chunksWithin(stale, SPANS_PER_CALL, ({ spanCount }) => spanCount)) {
      if (budget.isSpent) return;
      await recompute(volume, chunk, prices);
      budget.spend(sumOf(chunk, ({ spanCount }) => spanCount * STALE_SPAN_WEIGHT));
    }
    if (stale.length < STALE_PER_LISTING) return;
  }
}

/** Gives how many digests were saved. */
async function digestHours(volume: Volume, experimentId: number, due: DueHour[]): Promise<number> {
  const sizes = new Map(due.map((each) => [each.hour, each]));
  const stamped = await stampHours(volume, experimentId, [...sizes.keys()]);
  const stretches = stamped.map(({ hour }) => ({ experimentId, ...rangeOfHour(hour) }));
  const [first] = stretches;
  if (first === undefined) return 0;

  const sections = [...SECTIONS, ABSENT_TAG, ...chooseTags(stamped)].map(finestOf);
  const tallies = new Map(sections.map((section) => [section, new Tallies()]));
  if (sumOf(due, weightOf) <= WEIGHT_PER_CALL) await addCells(volume, tallies, stretches);
  else for await (const slice of slicesOf(volume, first)) await addCells(volume, tallies, [slice]);

  const byHour = Array.from(tallies, ([section, { all }]) => ({
    section,
    hours: Map.groupBy(all, ({ group }) => group[0]),
  }));
  const digests = stamped.map((hour) => {
    const own = byHour.map(({ section, hours }) => ({
      section,
      cells: hours.get(hour.hour) ?? [],
    }));
    return assembleDigest({ ...(sizes.get(hour.hour) as DueHour), ...hour }, own);
  });
  return saveDigests(volume, experimentId, digests);
}

/**
 * Takes the tags that the most hours have. A key with a dot is mostly an attribute of the sender's
 * resource, which says little, so those come last.
 */
function chooseTags(hours: StampedHour[]): Section[] {
  const all = hours.flatMap(({ tagKeys = [] }) => tagKeys);
  const isDull = (key: string): number => Number(key.includes(".") && key !== "service.name");
  return [...Map.groupBy(all, (key) => key)]
    .sort(([a, ofA], [b, ofB]) => isDull(a) - isDull(b) || ofB.length - ofA.length)
    .flatMap(([key]) => sectionOfTag(key) ?? [])
    .slice(0, MOST_TAGS);
}

/** Takes a section out of `tallies` if it has too many groups. */
async function addCells(
  volume: Volume,
  tallies: Map<Section, Tallies>,
  stretches: ExperimentStarts[],
): Promise<void> {
  const read = await readSections(volume, [...tallies.keys()], stretches);
  for (const [section, own] of tallies) {
    const cells = read[section.name];
    if (cells === undefined) tallies.delete(section);
    for (const cell of cells ?? []) own.addCell(cell);
  }
  const heldBytes = (): number => sumOf(tallies.values(), ({ bytes }) => bytes);
  volume.lease.count("page", heldBytes());
  for (const [section] of [...tallies].sort(([, a], [, b]) => b.bytes - a.bytes)) {
    if (heldBytes() > TALLIES_BYTES) tallies.delete(section);
  }
}
