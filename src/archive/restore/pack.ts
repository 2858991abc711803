import { runsWithin } from "../../group.ts";
import { type ArchivedPiece, ingestArchived } from "../../ingest/archived.ts";
import { MiB } from "../../limits.ts";
import { decodeSpans } from "../../otlp/decode.ts";
import { TracesData } from "../../otlp/messages.ts";
import { validateRequest } from "../../otlp/validate.ts";
import { decompressIfSound } from "../../store/compression.ts";
import { loadExperiments } from "../../store/experiments.ts";
import { adoptObjects } from "../../store/objects.ts";
import { adoptRecord, CATALOG, savedChanges, touchRecord } from "../../store/records.ts";
import {
  adoptPack,
  type EmptyRange,
  finishPack,
  loadEdits,
  pointAtEmptyRanges,
  putEdits,
  putExperiment,
} from "../../store/restore.ts";
import { listBuried } from "../../store/tombstones.ts";
import { fromExperimentEntry } from "../format/catalog.ts";
import { fromFileEntry, PACK_EXTENSION, Unreadable } from "../format/common.ts";
import {
  assessmentsIn,
  fromCostEntry,
  labelsIn,
  type Manifest,
  manifest,
  statementIn,
  type TraceEntry,
} from "../format/manifest.ts";
import { asAdopted, type Found, latestFirst, readVersions } from "./found.ts";

const EDITS_PER_CALL_CHARS = 2 * MiB;

/** Indexes a pack's traces, which stay in the bucket. Safe to repeat. */
export async function restorePack(found: Found): Promise<void> {
  const { db, archive, family, paths, progress } = found;
  if ((await savedChanges(db, family)) !== undefined) return;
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
  const buried = await listBuried(db, family);
  const entries = body.traces.filter(({ trace_id }) => !isPurged && !buried.has(trace_id));

  const packs = paths
    .filter((path) => path.endsWith(PACK_EXTENSION))
    .map((path) => ({ path, size: bytes.length }));
  const objects = [
    ...asAdopted(found, "pack", packs, body.pack),
    ...asAdopted(found, "record", versions, latest.path),
  ];
  const packId = await adoptPack(db, family, adoptObjects(db, objects, Date.now()));

  const read = new Set<TraceEntry>();
  const empty: EmptyRange[] = [];
  const problems = progress.problems.length;
  await ingestArchived(
    db,
    body.experiment.id,
    piecesOf(found, entries, bytes, packId, read, empty),
  );
  const wasEditedSince = await applyEdits(found, body.experiment.id, [...read]);

  await pointAtEmptyRanges(db, packId, empty);

  // Deleted traces, and copies of what another pack gave, are cut out by the next pass.
  const ids = entries.map(({ trace_id }) => trace_id);
  const usedBytes = await finishPack(db, packId, ids);
  const isCurrent =
    usedBytes === bytes.length && read.size === body.traces.length && !wasEditedSince;
  await db.all(
    adoptRecord(
      db,
      { family, changes: body.changes },
      isCurrent || progress.problems.length > problems,
    ),
  );
  progress.packs++;
  progress.traces += read.size;
}

/** Gives whether it is purged. The catalog lacks an experiment whose first pass died. */
async function ensureExperiment({ db }: Found, { experiment }: Manifest): Promise<boolean> {
  const [known] = await loadExperiments(db, [experiment.id]);
  if (known !== undefined && (known.id === 0 || known.createdMs === experiment.created_ms)) {
    return known.isPurged;
  }
  await putExperiment(db, fromExperimentEntry(experiment));
  await db.all(touchRecord(db, CATALOG.experiments + experiment.id));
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
        empty.push({ traceId: trace_id, offset, length, receivedMs });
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
  { db, progress }: Found,
  experimentId: number,
  entries: TraceEntry[],
): Promise<boolean> {
  const known = await loadEdits(
    db,
    entries.map(({ trace_id }) => trace_id),
  );
  const latest = entries.filter(({ trace_id, edits }) => edits >= (known.get(trace_id) ?? 0));
  for (const run of runsWithin(
    latest,
    EDITS_PER_CALL_CHARS,
    (entry) => JSON.stringify(entry).length,
  )) {
    await putEdits(db, experimentId, {
      counts: run.map(({ trace_id, edits }) => [trace_id, edits]),
      statements: run.flatMap((entry) => statementIn(entry) ?? []),
      labels: run.flatMap(labelsIn),
      assessments: run.flatMap(assessmentsIn),
      files: run.flatMap(({ trace_id, files }) =>
        files.map((file) => fromFileEntry(file, `tr-${trace_id}`, progress.from)),
      ),
    });
  }
  return latest.length < entries.length;
}
