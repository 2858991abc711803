import type { Lease } from "../../memory/lease.ts";
import { atOnce, CALLS_AT_ONCE } from "../../model/at-once.ts";
import { chunksWithin, sumOf } from "../../model/lists.ts";
import type { Volume } from "../../store/storage.ts";
import {
  binOf,
  decodeCells,
  type Occurrences,
  type StoredCell,
} from "../../store/volume/digests/format.ts";
import {
  CHARS_PER_CALL,
  type FoundDigest,
  loadBins,
  loadCellsAt,
  loadCoverage,
  loadSections,
} from "../../store/volume/digests/load.ts";
import { decodeRoster, type Roster, restOf } from "../../store/volume/digests/roster.ts";
import type { Cell, CompiledFilter, MetricQuery } from "../../store/volume/queries/metrics.ts";
import { neighboursIn, type Tallies, type Tally } from "../tallies.ts";
import { planScans } from "./gaps.ts";
import type { DigestPlan } from "./plan.ts";
import { Shortlist } from "./shortlist.ts";

/** About what a value takes in an answer. */
const VALUE_CHARS = 8;
/** Naming a digest in a call weighs this much, so that the names in one call fit a bound value. */
const NAMING_CHARS = 1000;
/** If more than this share of the cells are on the shortlist, it is quicker to read them all. */
const MOST_PICKED_SHARE = 0.25;

export interface DigestRead {
  query: MetricQuery;
  filter: CompiledFilter;
  plan: DigestPlan;
  tallies: Tallies;
  lease: Lease;
}

/** A digest of which only a roster has been read. Its name and size are those of the section. */
interface Rostered extends FoundDigest {
  volume: Volume;
  roster: Roster;
}

/** A cell of a digest, whose values are in a tally only as the starts of their bins. */
interface Binned extends Pick<FoundDigest, "id" | "stamp"> {
  volume: Volume;
  binPrefix: string;
  tally: Tally;
  count: number;
}

/** Fills a query's tallies from digests, and from scans of the traces that those do not cover. */
export class DigestReader {
  private readonly binned: Binned[] = [];
  private readonly rostered: Rostered[] = [];
  private readonly shortlist = new Shortlist();

  constructor(private readonly job: DigestRead) {}

  async read(volumes: Volume[]): Promise<void> {
    const { query, filter, plan } = this.job;
    const further = await atOnce(volumes, async (volume) => {
      const { digests, gaps, cells } = await loadCoverage(volume, query, filter, plan);
      for (const digest of digests) if (digest.json) this.addSection(volume, digest, digest.json);
      await this.add(cells);
      const unread = digests.flatMap((digest) => (digest.json ? [] : { ...digest, volume }));
      return [
        ...planScans(volume, query, filter, gaps, volumes.length).map((scan) => async () => {
          for await (const scanned of scan) await this.add(scanned);
        }),
        ...this.planSections(unread),
      ];
    });
    await atOnce(further.flat(), (work) => work());
    if (this.rostered.length > 0) await this.pickTop();
    await this.sharpen();
  }

  /** Adds cells to the tallies, and reserves memory for all that has been gathered. */
  private add(cells: Cell[]): Promise<void> {
    const { tallies, lease } = this.job;
    for (const cell of cells) tallies.addCell(cell);
    return lease.hold("page", tallies.bytes + this.shortlist.bytes);
  }

  private planSections(digests: (FoundDigest & { volume: Volume })[]): (() => Promise<void>)[] {
    return pagesOf(digests, ({ size }) => size).map(([volume, page]) => async () => {
      await this.job.lease.hold("rows", CALLS_AT_ONCE * CHARS_PER_CALL);
      const sections = await loadSections(volume, page);
      for (const [at, digest] of page.entries()) {
        this.addSection(volume, digest, sections[at] as string);
      }
      await this.add([]);
    });
  }

  private addSection(volume: Volume, digest: FoundDigest, json: string): void {
    const { section, standIn, roster: rosterName } = this.job.plan;
    if (digest.name === rosterName) {
      const roster = decodeRoster(json);
      const whole = { name: section.name, size: roster.sectionChars, json: null };
      this.shortlist.add(roster);
      this.rostered.push({ ...digest, ...whole, volume, roster });
    } else {
      const cells = decodeCells(
        digest.name === section.name ? section : standIn,
        digest.hour,
        json,
      );
      this.addStored(volume, digest, cells);
    }
  }

  private addStored(volume: Volume, { id, stamp }: FoundDigest, cells: StoredCell[]): void {
    const { query, plan, tallies } = this.job;
    for (const stored of cells) {
      const cell = plan.cellOf(stored);
      const tally = cell && tallies.addCell(cell);
      if (!tally || !query.byValue) continue;
      this.addValues(tally, stored.bins);
      const { binPrefix, count } = stored;
      this.binned.push({ volume, id, stamp, binPrefix, tally, count });
    }
  }

  /** Reads the cells of the groups that may be among the top ones, and adds all the others as one. */
  private async pickTop(): Promise<void> {
    const { shortlist, rostered } = this;
    const { plan, tallies } = this.job;
    const canRank = shortlist.close(plan.top, tallies.all);
    const wanted = rostered.map((each) => ({ ...each, places: shortlist.placesIn(each.roster) }));
    const picked = sumOf(wanted, ({ places }) => places.length);
    if (!canRank || picked > shortlist.cells * MOST_PICKED_SHARE) {
      await atOnce(this.planSections(rostered), (work) => work());
      return;
    }
    const taken = new Map<Roster, StoredCell[]>();
    const pages = pagesOf(
      wanted.filter(({ places }) => places.length > 0),
      ({ size, places, roster }) => (size * places.length) / roster.steps.length,
    );
    await atOnce(pages, async ([volume, page]) => {
      const loaded = await loadCellsAt(volume, page);
      for (const [at, digest] of page.entries()) {
        const cells = decodeCells(plan.section, digest.hour, loaded[at] as string);
        this.addStored(volume, digest, cells);
        taken.set(digest.roster, cells);
      }
      await this.add([]);
    });
    shortlist.confirm(plan.top, tallies.all);
    const rests = rostered.flatMap(
      ({ roster }) => plan.cellOf(restOf(roster, taken.get(roster) ?? [])) ?? [],
    );
    await this.add(rests.map((cell) => ({ ...cell, group: [] })));
  }

  /** Gives how many values there were. */
  private addValues(tally: Tally, occurrences: Occurrences): number {
    let count = 0;
    for (let at = 0; at < occurrences.length; at += 2) {
      const times = occurrences[at + 1] as number;
      this.job.tallies.addValue(tally, occurrences[at] as number, times);
      count += times;
    }
    return count;
  }

  /**
   * The start of a bin stands in for its values, which leaves every rank in the right bin. So a
   * percentile is exact once the true values are back in the bins of its two neighbours.
   */
  private async sharpen(): Promise<void> {
    const { plan, tallies } = this.job;
    const wanted = [...Map.groupBy(this.binned, ({ tally }) => tally)].flatMap(([tally, own]) => {
      const neighbours = plan.percentiles.map(neighboursIn(tally));
      const bins = [
        ...new Set(neighbours.flatMap(({ below, above }) => [below, above].map(binOf))),
      ];
      const share = sumOf(bins, (bin) => tally.occurrences?.get(bin) ?? 0) / tally.count;
      return own.map((each) => ({
        ...each,
        bins,
        binNames: bins.map((bin) => each.binPrefix + bin),
        chars: each.count * share * VALUE_CHARS,
      }));
    });
    const pages = pagesOf(wanted, ({ chars }) => chars);
    await atOnce(pages, async ([volume, digests]) => {
      const loaded = await loadBins(volume, digests);
      for (const [index, { tally, bins }] of digests.entries()) {
        for (const [at, bin] of bins.entries()) {
          const values = loaded[index]?.[at];
          if (values) tallies.addValue(tally, bin, -this.addValues(tally, values));
        }
      }
      await this.add([]);
    });
  }
}

/** Shares digests among calls. `charsOf` tells how much is wanted of one. */
function pagesOf<T extends { volume: Volume }>(
  digests: T[],
  charsOf: (digest: T) => number,
): [Volume, T[]][] {
  return [...Map.groupBy(digests, ({ volume }) => volume)].flatMap(([volume, own]) => {
    const pages = chunksWithin(own, CHARS_PER_CALL, (digest) => charsOf(digest) + NAMING_CHARS);
    return Array.from(pages, (page): [Volume, T[]] => [volume, page]);
  });
}
