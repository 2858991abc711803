import { PACK_EXTENSION, Unreadable } from "../../bucket/format/common.ts";
import {
  assessmentsIn,
  fromCostEntry,
  labelsIn,
  type Manifest,
  manifest,
  statedInfoIn,
  type TraceEntry,
} from "../../bucket/format/manifest.ts";
import { type ArchivedPiece, ingestArchived } from "../../ingest/archived.ts";
import { MiB } from "../../model/limits.ts";
import { chunksWithin } from "../../model/lists.ts";
import { decompressIfSound } from "../../otlp/compression.ts";
import { decodeSpans } from "../../otlp/decode.ts";
import { TracesData } from "../../otlp/messages.ts";
import { validateRequest } from "../../otlp/validate.ts";
import { loadExperiments } from "../../store/control/experiments/experiments.ts";
import { putExperiment } from "../../store/control/experiments/restore.ts";
import { adoptRecord, loadRecord } from "../../store/ledger/records.ts";
import {
  adoptPack,
  type EmptyRange,
  finishPack,
  loadEditCounts,
  putEdits,
} from "../../store/volume/packs/restore.ts";
import { listBuried } from "../../store/volume/packs/tombstones.ts";
import { fromExperimentEntry } from "../catalog-entries.ts";
import { asAdopted, type Found, fromFileEntry, latestFirst, readVersions } from "./found.ts";

const EDITS_PER_CALL_CHARS = 2 * MiB;

/** Indexes a pack's traces, whose spans stay in the bucket. It is safe to repeat. */
export async function restorePack(found: Found): Promise<void> {
  const { volume, archive, family, paths, progress } = found;
  if ((await loadRecord(volume, family)) !== undefined) return;
  const versions = latestFirst(await readVersions(found, manifest));
  const latest = versions.find(({ body }) => paths.includes(body.pack));
  const bytes =
    latest && (await archive.get({ archiveUrl: progress.from, path: latest.body.pack }));
  if (latest === undefined || bytes === undefined) {
    throw new Unreadable(
      family,
      "has no pack with a manifest. A pass that dies can leave one such",
    );
  }
  found.lease.take(2 * bytes.length);
  const { body } = latest;
  const isPurged = await ensureExperiment(found, body);
  const buried = await listBuried(volume, family);
  const entries = body.traces.filter(({ trace_id }) => !isPurged && !buried.has(trace_id));

  const packs = paths
    .filter((path) => path.endsWith(PACK_EXTENSION))
    .map((path) => ({ path, size: bytes.length }));
  const objects = [
    ...asAdopted(found, "pack", packs, body.pack),
    ...asAdopted(found, "record", versions, latest.path),
  ];
  const packId = await adoptPack(volume, family, objects);

  const read = new Set<TraceEntry>();
  const empty: EmptyRange[] = [];
  const problems = progress.problems.length;
  await ingestArchived(
    found,
    body.experiment.id,
    piecesOf(found, entries, bytes, packId, read, empty),
  );
  const wasEditedSince = await applyEdits(found, body.experiment.id, [...read]);

  // A pack that holds deleted traces, or copies of spans from another pack, is marked as outdated, and
  // the next pass cuts those out. A damaged pack is not marked, or it would lose what was unreadable.
  const usedBytes = await finishPack(
    volume,
    packId,
    entries.map(({ trace_id }) => trace_id),
    empty,
  );
  const isCurrent =
    usedBytes === bytes.length && read.size === body.traces.length && !wasEditedSince;
  const isOutdated = !isCurrent && progress.problems.length === problems;
  await adoptRecord(volume, { family, changes: body.changes, isOutdated });
  progress.packs++;
  progress.traces += read.size;
}

/**
 * Creates the manifest's experiment if the catalog lacked it, which happens when a pass dies between
 * the two. Gives whether the experiment is purged.
 */
async function ensureExperiment({ control }: Found, { experiment }: Manifest): Promise<boolean> {
  const [known] = await loadExperiments(control, [experiment.id]);
  if (known !== undefined && (known.id === 0 || known.createdMs === experiment.created_ms)) {
    return known.isPurged;
  }
  await putExperiment(control, fromExperimentEntry(experiment), false);
  return experiment.purged ?? false;
}

function* piecesOf(
  { family, budget, complain }: Found,
  entries: TraceEntry[],
  pack: Buffer,
  packId: number,
  read: Set<TraceEntry>,
  empty: EmptyRange[],
): Generator<ArchivedPiece> {
  for (const entry of entries) {
    const { trace_id, received_ms: receivedMs, span_costs } = entry;
    for (const { offset, length } of entry.ranges) {
      const data = tracesDataIn(pack.subarray(offset, offset + length));
      if (data?.length === 0) {
        read.add(entry);
        empty.push({ traceId: trace_id, packId, offset, length, receivedMs });
        continue;
      }
      const spans = data
        ? [...decodeSpans(data)].filter(({ traceId }) => traceId === trace_id)
        : [];
      budget.spend(data?.length ?? 0);
      if (spans.length === 0) {
        complain(new Unreadable(family, `is damaged where it holds tr-${trace_id}`));
        continue;
      }
      read.add(entry);
      const pricedAt = (spanId: string) => fromCostEntry(span_costs[spanId]);
      yield { spans, pricedAt, place: { packId, offset, length, receivedMs } };
    }
  }
}

function tracesDataIn(members: Buffer): Buffer | undefined {
  const data = decompressIfSound("gzip", members);
  try {
    if (data) validateRequest(data, TracesData);
    return data;
  } catch {
    return undefined;
  }
}

/** Gives whether another manifest had a later entry for any of these traces. */
async function applyEdits(
  { volume, progress }: Found,
  experimentId: number,
  entries: TraceEntry[],
): Promise<boolean> {
  const known = await loadEditCounts(
    volume,
    entries.map(({ trace_id }) => trace_id),
  );
  const latest = entries.filter(({ trace_id, edits }) => edits >= (known.get(trace_id) ?? 0));
  for (const chunk of chunksWithin(
    latest,
    EDITS_PER_CALL_CHARS,
    (entry) => JSON.stringify(entry).length,
  )) {
    await putEdits(volume, experimentId, {
      counts: chunk.map(({ trace_id, edits }) => ({ traceId: trace_id, edits })),
      infos: chunk.flatMap((entry) => statedInfoIn(entry) ?? []),
      labels: chunk.flatMap(labelsIn),
      assessments: chunk.flatMap(assessmentsIn),
      files: chunk.flatMap(({ trace_id, files }) =>
        files.map((file) => fromFileEntry(file, `tr-${trace_id}`, progress.from)),
      ),
    });
  }
  return latest.length < entries.length;
}
