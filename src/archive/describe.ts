import type { Database } from "../store/database.ts";
import { type Experiment, loadExperiments } from "../store/experiments.ts";
import { loadFilesOf } from "../store/files.ts";
import type { ObjectLocation } from "../store/objects.ts";
import { toExperimentEntry } from "./format/catalog.ts";
import { encodeJson, FORMAT_VERSION } from "./format/common.ts";
import { type Manifest, type Packed, toTraceEntry } from "./format/manifest.ts";

/** The manifest of a pack that holds these traces, which are of one experiment. */
export async function describePack(
  db: Database,
  pack: ObjectLocation,
  traces: Packed[],
  changes: number,
): Promise<Buffer> {
  const ownerOf = ({ trace }: Packed): string => `tr-${trace.traceId}`;
  const [experiment] = await loadExperiments(db, [(traces[0] as Packed).trace.experimentId]);
  const files = Map.groupBy(await loadFilesOf(db, traces.map(ownerOf)), ({ owner }) => owner);
  return encodeJson({
    version: FORMAT_VERSION,
    changes,
    pack: pack.path,
    experiment: toExperimentEntry(experiment as Experiment),
    traces: traces.map((each) =>
      toTraceEntry(each, files.get(ownerOf(each)) ?? [], pack.archiveUrl),
    ),
  } satisfies Manifest);
}
