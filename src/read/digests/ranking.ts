import type { Lease } from "../../memory/lease.ts";
import { atOnce, CALLS_AT_ONCE } from "../../model/at-once.ts";
import { sumOf } from "../../model/lists.ts";
import type { Volume } from "../../store/storage.ts";
import { decodeCells, type StoredCell } from "../../store/volume/digests/format.ts";
import { CHARS_PER_CALL, type FoundDigest, loadCellsAt } from "../../store/volume/digests/load.ts";
import { decodeRoster, type Roster, restOf } from "../../store/volume/digests/roster.ts";
import type { Cell } from "../../store/volume/queries/metrics.ts";
import type { Tallies } from "../tallies.ts";
import { pagesOf } from "./pages.ts";
import type { DigestPlan } from "./plan.ts";
import { Shortlist } from "./shortlist.ts";

/** If more than this share of the cells are on the shortlist, it is quicker to read them all. */
const MOST_PICKED_SHARE = 0.25;

/** A digest of which only a roster has been read. Its name and size are those of the section. */
interface Rostered extends FoundDigest {
  volume: Volume;
  roster: Roster;
}

/** Gathers the rosters of a query for the top groups, and then reads the cells that those need. */
export class Ranking {
  private readonly digests: Rostered[] = [];
  private readonly shortlist = new Shortlist();

  constructor(private readonly job: { plan: DigestPlan; tallies: Tallies; lease: Lease }) {}

  get bytes(): number {
    return this.shortlist.bytes;
  }

  addRoster(volume: Volume, digest: FoundDigest, json: string): void {
    const roster = decodeRoster(json);
    const section = { name: this.job.plan.section.name, size: roster.sectionChars, json: null };
    this.shortlist.add(roster);
    this.digests.push({ ...digest, ...section, volume, roster });
  }

  /**
   * Call this once the tallies have all that no roster covers. It adds the cells of the groups that
   * may be among the top ones, and all other cells as one with an empty group. If that would save
   * little, it adds nothing, and gives the digests whose sections must be read whole.
   */
  async pick(add: (cells: Cell[]) => Promise<void>): Promise<Rostered[]> {
    const { shortlist, digests } = this;
    const { plan, tallies, lease } = this.job;
    if (digests.length === 0 || !shortlist.close(plan.top, tallies.all)) return digests;
    const wanted = digests
      .map((digest) => ({ ...digest, places: shortlist.placesIn(digest.roster) }))
      .filter(({ places }) => places.length > 0);
    const picked = sumOf(wanted, ({ places }) => places.length);
    if (picked > shortlist.cells * MOST_PICKED_SHARE) return digests;

    const cellsOf = (stored: StoredCell[]): Cell[] =>
      stored.flatMap((cell) => plan.cellOf(cell) ?? []);
    const rests = new Map(digests.map(({ roster }) => [roster, restOf(roster, [])]));
    const pages = pagesOf(
      wanted,
      ({ size, places, roster }) => (size * places.length) / roster.steps.length,
    );
    await lease.hold("rows", Math.min(pages.length, CALLS_AT_ONCE) * CHARS_PER_CALL);
    await atOnce(pages, async ([volume, page]) => {
      const loaded = await loadCellsAt(volume, page);
      const taken = page.flatMap(({ hour, roster }, at) => {
        const own = decodeCells(plan.section, hour, loaded[at] as string);
        rests.set(roster, restOf(roster, own));
        return own;
      });
      await add(cellsOf(taken));
    });
    shortlist.confirm(plan.top, tallies.all);
    await add(cellsOf([...rests.values()]).map((cell) => ({ ...cell, group: [] })));
    return [];
  }
}
