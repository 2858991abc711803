import { isDeepStrictEqual } from "node:util";
import { atOnce } from "../../model/at-once.ts";
import { type Survey, surveyTraces } from "../control/volumes/directory.ts";
import { FIRST_OPENING, hasRolledOver, loadOpenings } from "../control/volumes/openings.ts";
import { lastSurveyOf, type Surveyed, surveyStarts } from "../control/volumes/starts.ts";
import { wasMoved } from "../sql/errors.ts";
import { ALL_TIME, type StartRange } from "../sql/search/slices.ts";
import { type Storage, type Volume, volumeAt } from "../storage.ts";
import { loadResidents, type Resident } from "../volume/residents/residents.ts";
import { whileOpen } from "../volume/residents/seal.ts";

// These functions find the volumes that a read needs. A trace's "home" is the volume that holds it.

/**
 * While only the first volume has ever been open, nothing has to be looked up. The work then runs on
 * that volume, and aborts if it turns out to be sealed.
 */
async function unlessRolledOver<R>(
  storage: Storage,
  work: (volume: Volume) => Promise<R>,
  otherwise: () => Promise<R>,
): Promise<R> {
  if (hasRolledOver(storage.control)) return otherwise();
  try {
    return await work(whileOpen(volumeAt(storage, FIRST_OPENING.volume), FIRST_OPENING.opening));
  } catch (error) {
    if (!wasMoved(error)) throw error;
    return otherwise();
  }
}

type Named = { traceId: string };
export type Ask<T> = (volume: Volume, traceIds: string[]) => Promise<T[]>;

/**
 * Asks the first candidate of each trace, then the second for those that were not found, and so on.
 * A volume that fails matters only if a trace that it was asked for is found nowhere else.
 */
async function askCandidates<T extends Named>(
  storage: Storage,
  traceIds: string[],
  candidatesOf: (traceId: string) => { volume: number }[],
  ask: Ask<T>,
): Promise<T[]> {
  const found = new Map<string, T>();
  const failures = new Map<string, unknown>();
  for (let round = 0, left = traceIds; left.length > 0; round++) {
    const byVolume = Map.groupBy(left, (id) => candidatesOf(id)[round]?.volume);
    await atOnce(byVolume, async ([index, ids]) => {
      if (index === undefined) return;
      try {
        for (const item of await ask(volumeAt(storage, index), ids)) found.set(item.traceId, item);
      } catch (error) {
        for (const id of ids) failures.set(id, error);
      }
    });
    left = left.filter((id) => !found.has(id) && round + 1 < candidatesOf(id).length);
  }
  for (const [id, error] of failures) if (!found.has(id)) throw error;
  return [...found.values()];
}

/** Gives what `ask` finds for these traces in their homes, at most one item each, in any order. */
export async function askHomes<T extends Named>(
  storage: Storage,
  traceIds: string[],
  ask: Ask<T>,
): Promise<T[]> {
  const { control, knownHomes } = storage;
  const askAmong = (candidatesOf: (traceId: string) => { volume: number }[]): Promise<T[]> =>
    askCandidates(storage, traceIds, candidatesOf, ask);
  if (traceIds.every((id) => knownHomes?.has(id))) {
    return askAmong((id) => [{ volume: knownHomes?.get(id) as number }]);
  }
  return unlessRolledOver(
    storage,
    (volume) => ask(volume, traceIds),
    async () => askAmong((await surveyTraces(control, traceIds)).candidatesOf),
  );
}

/**
 * Runs work on a trace in its home. The work must add nothing for a trace that is absent, because it
 * then runs on the first volume, where it finds nothing.
 */
export function atHome<R>(
  storage: Storage,
  traceId: string,
  work: (volume: Volume) => Promise<R>,
): Promise<R> {
  return unlessRolledOver(storage, work, async () => {
    const { candidatesOf } = await surveyTraces(storage.control, [traceId]);
    const [resident] = await findResidents(storage, [traceId], candidatesOf);
    return work(volumeAt(storage, resident?.volume ?? FIRST_OPENING.volume).upToHardLimit());
  });
}

export function findResidents(
  storage: Storage,
  traceIds: string[],
  candidatesOf: Survey["candidatesOf"],
): Promise<(Resident & { volume: number })[]> {
  return askCandidates(storage, traceIds, candidatesOf, async (volume, ids) =>
    (await loadResidents(volume, ids)).map((resident) => ({ ...resident, volume: volume.index })),
  );
}

/** A volume that may hold traces of some experiments, and bounds on the starts of those traces. */
export interface Holder extends StartRange {
  volume: Volume;
}

/**
 * Runs a query over the volumes that may hold traces of these experiments, which it is given from
 * the open one back. It may be run twice.
 */
export function acrossVolumes<R>(
  storage: Storage,
  experimentIds: number[],
  query: (holders: Holder[]) => Promise<R>,
): Promise<R> {
  return unlessRolledOver(
    storage,
    (volume) => query([{ volume, ...ALL_TIME }]),
    () => querySurveyed(storage, experimentIds, query),
  );
}

/**
 * A survey seldom differs from the one before. So the query does not wait for it, but makes its first
 * calls to the volumes that the last one named. If the new one differs, it fails and is run again.
 */
async function querySurveyed<R>(
  storage: Storage,
  experimentIds: number[],
  query: (holders: Holder[]) => Promise<R>,
): Promise<R> {
  const ask = async (survey: Surveyed[], confirmed?: Promise<void>): Promise<R> =>
    query(holdersOf(storage, survey, confirmed));
  const last = lastSurveyOf(storage.control, experimentIds);
  const surveying = surveyStarts(storage.control, experimentIds);
  if (last !== undefined) {
    const confirmed = surveying.then((survey) => {
      if (!isDeepStrictEqual(survey, last)) throw new Error("The volumes have changed.");
    });
    const guessed = ask(last, confirmed);
    const [check] = await Promise.allSettled([confirmed, guessed]);
    if (check.status === "fulfilled") return guessed;
  }
  return ask(await surveying);
}

function holdersOf(storage: Storage, survey: Surveyed[], confirmed?: Promise<void>): Holder[] {
  return survey.map((holder) => {
    const volume = volumeAt(storage, holder.volume);
    return { ...holder, volume: confirmed ? volume.onceConfirmed(confirmed) : volume };
  });
}

/** Like `acrossVolumes`, for work that must not be run twice. It always waits for a call. */
export async function findHolders(storage: Storage, experimentIds: number[]): Promise<Holder[]> {
  return holdersOf(storage, await surveyStarts(storage.control, experimentIds));
}

/** The volumes that may hold any of these traces, the likeliest first. */
export async function findCandidates(storage: Storage, traceIds: string[]): Promise<Volume[]> {
  const { candidatesOf } = await surveyTraces(storage.control, traceIds);
  const all = traceIds.flatMap((id) =>
    candidatesOf(id).map(({ volume }, rank) => ({ volume, rank })),
  );
  const indexes = new Set(all.sort((a, b) => a.rank - b.rank).map(({ volume }) => volume));
  return Array.from(indexes, (index) => volumeAt(storage, index));
}

/** Every volume that has ever been open, from the open one back. */
export async function volumesInUse(storage: Storage): Promise<Volume[]> {
  return (await loadOpenings(storage.control)).map(({ volume }) => volumeAt(storage, volume));
}
