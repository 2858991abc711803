import { atOnce } from "../model/at-once.ts";
import { sumOf } from "../model/lists.ts";
import { type LedgerSummary, summarizeLedger } from "../store/ledger/damage.ts";
import type { Volume } from "../store/storage.ts";
import { type BacklogCounts, countBacklog } from "../store/volume/packs/backlog.ts";
import { tallyUnpriced, type UnpricedModel } from "../store/volume/traces/unpriced.ts";

// The status shows all the volumes as one store. These functions add up what each reports.

const NAMED_OBJECTS = 10;

type Cutoffs = Parameters<typeof countBacklog>[1];

interface Sums {
  backlog: BacklogCounts;
  ledgers: LedgerSummary & { damagedCount: number };
  unpriced: UnpricedModel[];
}

export async function sumUp(latestFirst: Volume[], cutoffs: Cutoffs): Promise<Sums> {
  const [backlog, ledgers, unpriced] = await Promise.all([
    sumBacklogs(latestFirst, cutoffs),
    sumLedgers(latestFirst),
    findUnpriced(latestFirst),
  ]);
  return { backlog, ledgers, unpriced };
}

async function sumBacklogs(volumes: Volume[], cutoffs: Cutoffs): Promise<BacklogCounts> {
  const all = await atOnce(volumes, (volume) => countBacklog(volume, cutoffs));
  const oldest = all.flatMap(({ oldestMs }) => oldestMs ?? []);
  return {
    waiting: sumOf(all, ({ waiting }) => waiting),
    due: sumOf(all, ({ due }) => due),
    failed: sumOf(all, ({ failed }) => failed),
    oldestMs: oldest.length > 0 ? Math.min(...oldest) : null,
  };
}

async function sumLedgers(volumes: Volume[]): Promise<Sums["ledgers"]> {
  const all = await atOnce(volumes, (volume) => summarizeLedger(volume, NAMED_OBJECTS));
  const byUrl = Map.groupBy(
    all.flatMap(({ archives }) => archives),
    ({ url }) => url,
  );
  return {
    unsavedRecords: sumOf(all, ({ unsavedRecords }) => unsavedRecords),
    archives: Array.from(byUrl, ([url, own]) => ({
      url,
      bytes: sumOf(own, ({ bytes }) => bytes),
      packs: sumOf(own, ({ packs }) => packs),
    })),
    damaged: all.flatMap(({ damaged }) => damaged).slice(0, NAMED_OBJECTS),
    damagedCount: sumOf(all, ({ damaged }) => damaged[0]?.count ?? 0),
  };
}

/** The latest traces are in the open volume and, if that has just been opened, in the one before. */
async function findUnpriced(latestFirst: Volume[]): Promise<UnpricedModel[]> {
  const all = (await atOnce(latestFirst.slice(0, 2), tallyUnpriced)).flat();
  const byModel = Map.groupBy(all, ({ model, provider }) => JSON.stringify([model, provider]));
  return Array.from(byModel.values(), (own) => ({
    ...(own[0] as UnpricedModel),
    calls: sumOf(own, ({ calls }) => calls),
  })).sort((a, b) => b.calls - a.calls);
}
