import { DAY_MS } from "../duration.ts";
import { sumOf } from "../group.ts";
import { limits, MiB } from "../limits.ts";
import { type Backlog, listBacklogs, listDueTraces } from "../store/backlog.ts";
import { sweepUploads } from "../store/contents.ts";
import type { Database } from "../store/database.ts";
import { sweepEarly } from "../store/early.ts";
import { deleteExperimentTag, getExperiment } from "../store/experiments.ts";
import { beginObject, condemnAbandoned, forgetObjects } from "../store/objects.ts";
import { commitPack, type Move } from "../store/packs.ts";
import type { ArchiveRange } from "../store/schema.ts";
import type { Archive } from "./archive.ts";
import { collectForPack, weighContent } from "./collect.ts";
import { buildManifest } from "./manifest.ts";
import {
  buildPack,
  MANIFEST_EXTENSION,
  PACK_EXTENSION,
  type PackEntry,
  type PackInput,
  packPath,
} from "./pack.ts";
import { ARCHIVE_NOW_TAG, dueAgeMs, RETENTION_TAG } from "./policy.ts";

// These keep one pass within an invocation's 1,000 D1 calls and 30 s of CPU.
const MAX_STEPS = 50;
const MAX_BYTES = 256 * MiB;
const MAX_SWEPT_OBJECTS = 200;
const TRACES_PER_PACK = 2000;

/** Far longer than any request or pass can run. */
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

export interface PassReport {
  packs: number;
  /** Traces that now have no content in D1, unless a span has arrived since. */
  traces: number;
  spans: number;
  bytes: number;
  /** Whether the pass stopped at its budget with work still due. */
  more: boolean;
}

/** Moves due content to the archive. Passes may overlap, and may die at any point. */
export class Pass {
  private readonly report: PassReport = { packs: 0, traces: 0, spans: 0, bytes: 0, more: false };
  private steps = 0;
  private bytesRead = 0;

  constructor(
    private readonly db: Database,
    private readonly archive: Archive,
    private readonly serverRetention: string,
    private readonly nowMs: number,
  ) {}

  async run(): Promise<PassReport> {
    for (const backlog of await listBacklogs(this.db, [RETENTION_TAG, ARCHIVE_NOW_TAG])) {
      this.report.more = !(await this.drain(backlog));
      if (this.report.more) break;
    }
    await this.sweep();
    return this.report;
  }

  /** False if the budget ran out first. */
  private async drain({ experimentId, oldestMs, tags }: Backlog): Promise<boolean> {
    const archiveNow = tags.find(({ key }) => key === ARCHIVE_NOW_TAG);
    // Archive-now may have been asked for since this pass began, or by a clock that is ahead.
    const nowMs = Math.max(this.nowMs, archiveNow?.setMs ?? 0);
    const cutoffMs = nowMs - dueAgeMs(tags, this.serverRetention);
    while (oldestMs !== null && oldestMs <= cutoffMs) {
      const due = await listDueTraces(this.db, experimentId, cutoffMs, TRACES_PER_PACK);
      if (due.length === 0) break;
      if (!this.takeStep()) return false;
      const inputs = await collectForPack(this.db, due);
      this.bytesRead += sumOf(inputs, ({ contents }) => sumOf(contents, weighContent));
      if (inputs.length > 0) await this.move(experimentId, inputs);
    }
    if (archiveNow === undefined) return true;
    if (!this.takeStep()) return false;
    await deleteExperimentTag(this.db, archiveNow);
    return true;
  }

  private takeStep(): boolean {
    return this.steps++ < MAX_STEPS && this.bytesRead < MAX_BYTES;
  }

  private async move(experimentId: number, inputs: PackInput[]): Promise<void> {
    const { db, nowMs, report } = this;
    const archiveUrl = this.archive.url;
    const bucket = await this.archive.open(archiveUrl);
    const { bytes, entries } = buildPack(inputs);
    const manifest = buildManifest(await getExperiment(db, experimentId), entries, nowMs);
    const path = packPath(experimentId, nowMs);

    const packId = await beginObject(db, {
      kind: "pack",
      archiveUrl,
      path,
      size: bytes.length,
      createdMs: nowMs,
    });
    // The manifest goes last, so that it never describes a pack that is not there.
    await bucket.put(path + PACK_EXTENSION, bytes);
    await bucket.put(path + MANIFEST_EXTENSION, manifest);
    const moves = entries.map((entry) => asMove(entry, packId));
    if (!(await commitPack(db, packId, moves))) return;

    report.packs++;
    report.bytes += bytes.length;
    report.spans += sumOf(entries, ({ winners }) => winners.length);
    report.traces += entries.filter((entry) => lastRevision(entry) === entry.trace.revision).length;
  }

  /** Deletes only what this database condemned: never what a listing of the bucket shows. */
  private async sweep(): Promise<void> {
    const abandonedBeforeMs = this.nowMs - ABANDONED_AFTER_MS;
    await sweepUploads(this.db, abandonedBeforeMs);
    await sweepEarly(this.db, this.nowMs - limits.earlyDays * DAY_MS);
    const condemned = await condemnAbandoned(this.db, abandonedBeforeMs, MAX_SWEPT_OBJECTS);
    for (const { kind, archiveUrl, path } of condemned) {
      const bucket = await this.archive.open(archiveUrl);
      const extensions = kind === "pack" ? [MANIFEST_EXTENSION, PACK_EXTENSION] : [""];
      for (const extension of extensions) await bucket.delete(path + extension);
    }
    await forgetObjects(this.db, condemned);
  }
}

function lastRevision({ contents }: PackEntry): number {
  return contents.at(-1)?.revision as number;
}

function asMove(entry: PackEntry, packId: number): Move {
  const { trace } = entry;
  const added = entry.ranges.map(
    ({ offset, length, through }): ArchiveRange => [packId, offset, length, through],
  );
  return {
    traceKey: trace.key,
    from: trace.archivedRevision,
    through: lastRevision(entry),
    ranges: [...trace.ranges, ...added],
  };
}
