import { PACK_EXTENSION, Unreadable } from "../../bucket/format/common.ts";
import {
  assessmentsIn,
  fromCostEntry,
  labelsIn,
  type Manifest,
  manifest,
  outlineIn,
  statedInfoIn,
  type TraceEntry,
} from "../../bucket/format/manifest.ts";
import { inflateRange } from "../../bucket/format/pack.ts";
import { type ArchivedPiece, ingestArchived } from "../../ingest/archived.ts";
import { MiB } from "../../model/limits.ts";
import { chunksWithin } from "../../model/lists.ts";
import { decodeSpans } from "../../otlp/decode.ts";
import { TracesData } from "../../otlp/proto.ts";
import { validateRequest } from "../../otlp/validate.ts";
import { loadExperiments } from "../../store/control/experiments/experiments.ts";
import { putExperiment } from "../../store/control/experiments/restore.ts";
import { adoptRecord, loadRecord } from "../../store/ledger/records.ts";
import { loadPack } from "../../store/volume/packs/packs.ts";
import {
  adoptPack,
  type BareRange,
  finishPack,
  loadEditCounts,
  putEdits,
} from "../../store/volume/packs/restore.ts";
import { listBuried } from "../../store/volume/packs/tombstones.ts";
import { fromExperimentEntry } from "../catalog-entries.ts";
import { asAdopted, type Found, fromFileEntry, latestFirst, readVersions } from "./found.ts";

const EDITS_PER_CALL_CHARS = 2 * MiB;

/**
 * Indexes a pack's traces, whose spans stay in the bucket. It is safe to repeat. A trace whose
 * bytes are damaged comes back without those spans, so that its manifest entry and its place are
 * kept.
 */
export async function restorePack(found: Found): Promise<void> {
  const { volume, archive, family, paths, progress } = found;
  const isKnown = (await loadRecord(volume, family)) !== undefined;
  if (isKnown && (await loadPack(volume, family))?.damage?.kind !== "unrestored") return;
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

  // The pack may have been cut short, so its size is at least the end of the manifest's last range.
  const ends = body.traces.flatMap(({ ranges }) => ranges.map((each) => each.offset + each.length));
  const size = ends.reduce((a, b) => Math.max(a, b), bytes.length);
  const packs = paths
    .filter((path) => path.endsWith(PACK_EXTENSION))
    .map((path) => ({ path, size }));
  const id = await adoptPack(volume, family, [
    ...asAdopted(found, "pack", packs, body.pack),
    ...asAdopted(found, "record", versions, latest.path),
  ]);

  const reading: Reading = { packId: id, bytes, bare: [], damaged: new Set() };
  await ingestArchived(found, body.experiment.id, piecesOf(found, entries, reading));
  const { bare, damaged } = reading;
  // When a damaged pack is read again, the database already has these edits, and perhaps later
  // ones.
  const hasLaterEdits = isKnown || (await applyEdits(found, body.experiment.id, entries, damaged));
  const usedBytes = await finishPack(
    volume,
    { id, damage: damaged.size > 0 ? { kind: "unrestored" } : null },
    entries.map(({ trace_id }) => trace_id),
    bare,
  );

  // A pack that holds deleted traces, or copies of spans from another pack, is marked as outdated,
  // and the next pass cuts those out.
  const isOutdated = usedBytes < size || entries.length < body.traces.length || hasLaterEdits;
  await adoptRecord(volume, { family, changes: body.changes, isOutdated });
  progress.packs++;
  progress.traces += entries.length - damaged.size;
}

/**
 * Creates the manifest's experiment if the catalog lacked it, which happens when a pass dies after
 * writing a pack and before saving the catalog. Gives whether the experiment is purged.
 */
async function ensureExperiment({ control }: Found, { experiment }: Manifest): Promise<boolean> {
  const [known] = await loadExperiments(control, [experiment.id]);
  if (known !== undefined && (known.id === 0 || known.createdMs === experiment.created_ms)) {
    return known.isPurged;
  }
  await putExperiment(control, fromExperimentEntry(experiment), false);
  return experiment.purged ?? false;
}

/** A pack that is being read, and what it has turned up besides spans. */
interface Reading {
  packId: number;
  bytes: Buffer;
  bare: BareRange[];
  damaged: Set<TraceEntry>;
}

function* piecesOf(
  { family, budget, complain }: Found,
  entries: TraceEntry[],
  { packId, bytes, bare, damaged }: Reading,
): Generator<ArchivedPiece> {
  for (const entry of entries) {
    const { trace_id, received_ms: receivedMs, span_costs } = entry;
    // An entry that was saved while its spans were unreadable has no costs, so they are priced
    // anew.
    const costs: Pick<ArchivedPiece, "pricedAt"> =
      entry.info.span_count > 0 ? { pricedAt: (spanId) => fromCostEntry(span_costs[spanId]) } : {};
    for (const range of entry.ranges) {
      const place = { ...range, packId, receivedMs };
      const data = ifValid(inflateRange(bytes, range));
      budget.spend(data?.length ?? 0);
      const spans = data
        ? [...decodeSpans(data)].filter(({ traceId }) => traceId === trace_id)
        : [];
      if (spans.length > 0) {
        yield { spans, place, ...costs };
        continue;
      }
      bare.push({ ...place, traceId: trace_id });
      if (data?.length === 0) continue;
      damaged.add(entry);
      complain(new Unreadable(family, `is damaged where it holds tr-${trace_id}`));
    }
  }
}

function ifValid(data: Buffer | undefined): Buffer | undefined {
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
  damaged: Set<TraceEntry>,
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
      outlines: chunk.filter((entry) => damaged.has(entry)).map(outlineIn),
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
