import { Fault } from "../fault.ts";
import type { Services } from "../services.ts";
import { relocateObjects, sampleObjects } from "../store/objects.ts";

const SAMPLED_AT_EACH_END = 25;

/** Takes note that an earlier archive was copied into the current one. Gives how many objects. */
export async function relocate({ db, archive }: Services, from: string): Promise<number> {
  const sample = from === archive.url ? [] : await sampleObjects(db, from, SAMPLED_AT_EACH_END);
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
  return relocateObjects(db, from, archive.url);
}
