import { Fault } from "../model/fault.ts";
import { relocateObjects, sampleObjects } from "../store/ledger/objects.ts";
import type { Storage } from "../store/storage.ts";

const SAMPLED_AT_EACH_END = 25;

/**
 * Records that an earlier archive was copied into the current one, and gives how many objects
 * moved.
 */
export async function relocate(
  { ledger, volume, archive }: Storage,
  from: string,
): Promise<number> {
  const sample = from === archive.url ? [] : await sampleObjects(ledger, from, SAMPLED_AT_EACH_END);
  if (sample.length === 0) {
    throw new Fault("invalid", `${from} is not an earlier archive. /api/v1/status lists them.`);
  }
  for (const path of sample) {
    if (await archive.has({ archiveUrl: archive.url, path })) continue;
    throw new Fault(
      "invalid",
      `${archive.url} has no ${path}. Copy all objects of ${from} to it first.`,
    );
  }
  return relocateObjects(volume, from, archive.url);
}
