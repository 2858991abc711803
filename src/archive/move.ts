import { sumOf } from "../group.ts";
import type { Services } from "../services.ts";
import { type DueTrace, markUnarchivable } from "../store/backlog.ts";
import { beginPack, beginUpload, cancelUpload } from "../store/objects.ts";
import { commitPack, type Move } from "../store/packs.ts";
import { collectForPack, weighContent } from "./collect.ts";
import { describePack } from "./describe.ts";
import { PACK_EXTENSION, RECORD_EXTENSION } from "./format/common.ts";
import { buildPack, type PackEntry, packFamily } from "./pack.ts";

export interface Moved {
  packs: number;
  /** Traces that now have no content in D1, unless a span has arrived since. */
  traces: number;
  spans: number;
  bytes: number;
}

export const NOTHING_MOVED: Readonly<Moved> = { packs: 0, traces: 0, spans: 0, bytes: 0 };

/** Moves as much of the due traces as one pack takes. `weight` is what it read to do so. */
export async function movePack(
  { db, archive, lease }: Services,
  experimentId: number,
  due: DueTrace[],
  nowMs: number,
): Promise<{ moved: Moved; weight: number }> {
  const family = packFamily(experimentId, nowMs);
  const pack = { family, archiveUrl: archive.url, path: family + PACK_EXTENSION };
  const manifest = { ...pack, path: family + RECORD_EXTENSION };
  // Before the traces are read, so that an edit or a deletion from then on knows of this pack.
  const manifestId = await beginUpload(db, { kind: "record", ...manifest }, nowMs);

  const inputs = await collectForPack(db, due, lease);
  const weight = sumOf(inputs, ({ contents }) => sumOf(contents, weighContent));
  const { bytes, entries, unreadable } = buildPack(inputs);
  await markUnarchivable(db, unreadable);
  const id = entries.length > 0 ? await beginPack(db, manifestId, pack.path) : undefined;
  if (id === undefined) {
    await cancelUpload(db, manifestId);
    return { moved: NOTHING_MOVED, weight };
  }

  const description = await describePack(db, pack, entries, 0);
  // The manifest goes last, so that it never describes a pack that is not there.
  await archive.put(pack, bytes);
  await archive.put(manifest, description);
  const uploads = [
    { id, size: bytes.length },
    { id: manifestId, size: description.length },
  ];
  const moves = entries.map((entry) => asMove(entry, id));
  if (!(await commitPack(db, uploads, { id, family, moves })))
    return { moved: NOTHING_MOVED, weight };

  const traces = entries.filter((entry) => lastRevision(entry) === entry.trace.revision).length;
  const spans = sumOf(entries, ({ winners }) => winners.length);
  return { moved: { packs: 1, traces, spans, bytes: bytes.length }, weight };
}

function lastRevision({ contents }: PackEntry): number {
  return contents.at(-1)?.revision ?? 0;
}

function asMove(entry: PackEntry, packId: number): Move {
  const { key, edits, ranges } = entry.trace;
  const added = entry.ranges.map(({ offset, length, through }) => [
    packId,
    offset,
    length,
    through,
  ]);
  return {
    key,
    earlierRanges: ranges.length,
    through: lastRevision(entry),
    edits,
    ranges: [...ranges, ...added],
  };
}
