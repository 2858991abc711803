import type { Lease } from "../../memory/lease.ts";
import { atOnce, CALLS_AT_ONCE } from "../../model/at-once.ts";
import { sumOf } from "../../model/lists.ts";
import type { Volume } from "../../store/storage.ts";
import { binOf, decodeCells, type Occurrences } from "../../store/volume/digests/format.ts";
import {
  CHARS_PER_CALL,
  type FoundDigest,
  loadBins,
  loadCoverage,
  loadSections,
} from "../../store/volume/digests/load.ts";
import type { Cell, CompiledFilter, MetricQuery } from "../../store/volume/queries/metrics.ts";
import { neighboursIn, type Tallies, type Tally } from "../tallies.ts";
import { planScans } from "./gaps.ts";
import { pagesOf } from "./pages.ts";
import type { DigestPlan } from "./plan.ts";
import { Ranking } from "./ranking.ts";

/** About what a value takes in an answer. */
const VALUE_CHARS = 8;

export interface DigestRead {
  query: MetricQuery;
  filter: CompiledFilter;
  plan: DigestPlan;
  tallies: Tallies;
  lease: Lease;
  /** Adds cells to the tallies, and reserves memory for all that those hold and for `otherBytes`. */
  add(cells: Cell[], otherBytes: number): Promise<void>;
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
  private readonly ranking: Ranking;

  constructor(private readonly job: DigestRead) {
    this.ranking = new Ranking(job);
  }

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
    const unranked = await this.ranking.pick((cells) => this.add(cells));
    await atOnce(this.planSections(unranked), (work) => work());
    await this.sharpen();
  }

  private add(cells: Cell[]): Promise<void> {
    return this.job.add(cells, this.ranking.bytes);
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
    const { query, plan, tallies } = this.job;
    const { id, stamp, hour, name } = digest;
    if (name === plan.roster) {
      this.ranking.addRoster(volume, digest, json);
      return;
    }
    const section = name === plan.section.name ? plan.section : plan.standIn;
    for (const stored of decodeCells(section, hour, json)) {
      const cell = plan.cellOf(stored);
      const tally = cell && tallies.addCell(cell);
      if (!tally || !query.byValue) continue;
      this.addValues(tally, stored.bins);
      const { binPrefix, count } = stored;
      this.binned.push({ volume, id, stamp, binPrefix, tally, count });
    }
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
