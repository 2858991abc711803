import { describeForLog } from "../model/fault.ts";
import { sumOf } from "../model/lists.ts";
import { archiveAfterOf, archiveUrlOf, checkSettings, type Variables } from "../model/settings.ts";
import type { Damage } from "../model/stored-object.ts";
import { TAGS } from "../model/trace-keys.ts";
import { listExperiments } from "../store/control/experiments/experiments.ts";
import { summarizeLedger } from "../store/ledger/damage.ts";
import type { Storage } from "../store/storage.ts";
import { countBacklog } from "../store/volume/packs/backlog.ts";
import { tallyUnpriced } from "../store/volume/traces/unpriced.ts";
import { LAST_PASS } from "./pass.ts";
import type { Status } from "./reports.ts";
import { RESTORE } from "./restore/progress.ts";
import { CROWDED_SHARE, dueAgeMs, RETENTION_TAGS } from "./retention.ts";

/** The schedule fires every five minutes, and no pass may run for more than fifteen. */
const OVERDUE_MS = 30 * 60_000;
const NAMED_OBJECTS = 10;

export async function readStatus(
  { control, volume, ledger, archive }: Storage,
  settings: Variables,
): Promise<Status> {
  const nowMs = Date.now();
  const cutoffs = (await listExperiments(control, RETENTION_TAGS)).map(({ id, tags }) => ({
    id,
    cutoffMs: nowMs - dueAgeMs(tags, archiveAfterOf(settings)),
  }));
  const [backlog, { archives, damaged, unsavedRecords }, lastPass, restore, unpriced] =
    await Promise.all([
      countBacklog(volume, cutoffs),
      summarizeLedger(ledger, NAMED_OBJECTS),
      LAST_PASS.load(control),
      RESTORE.load(control),
      tallyUnpriced(volume),
    ]);
  const { sizeBytes, limitBytes } = volume;
  const unnamed = (damaged[0]?.count ?? 0) - NAMED_OBJECTS;
  const settingsProblem = problemOf(settings);
  const warnings = [
    volume.isFull && "The database is full, and refuses new data.",
    sizeBytes > limitBytes * CROWDED_SHARE &&
      `The database is at ${Math.floor((100 * sizeBytes) / limitBytes)}% of its limit, so the oldest spans are archived early. ` +
        "Index rows stay in it: to free those, delete traces or set SPANLOFT_DELETE_AFTER.",
    settingsProblem,
    lastPass?.error &&
      lastPass.error !== settingsProblem &&
      `The last pass failed: ${lastPass.error}`,
    nowMs - (lastPass?.unfinishedSinceMs ?? nowMs) > OVERDUE_MS &&
      "No pass has finished for over 30 minutes. They may be running out of time or memory.",
    ...damaged.map((object) => archive.explain(object, object.damage as Damage)),
    unnamed > 0 && `${unnamed} more archive objects are missing or damaged.`,
    nowMs - (lastPass?.startedMs ?? backlog.oldestMs ?? nowMs) > OVERDUE_MS &&
      "No pass has started for over 30 minutes. Check the Worker's cron trigger.",
    backlog.failed > 0 &&
      `${backlog.failed} traces could not be read, and have the tag ${TAGS.archivalFailure}.`,
    restore && `A restore from ${restore.from} is under way. Nothing is archived until it is done.`,
    ...archives.map(({ url }) => archive.adviceOnMove(url)),
  ];
  return {
    database: { bytes: sizeBytes, limit_bytes: limitBytes },
    backlog: {
      traces: backlog.waiting,
      due_traces: backlog.due,
      oldest_age_ms: backlog.oldestMs === null ? null : Math.max(nowMs - backlog.oldestMs, 0),
      failed_traces: backlog.failed,
      unsaved_records: unsavedRecords,
    },
    archive: {
      url: archiveUrlOf(settings) ?? "",
      bytes: sumOf(archives, ({ bytes }) => bytes),
      locations: archives,
    },
    last_pass: lastPass
      ? {
          started_ms: lastPass.startedMs,
          finished_ms: lastPass.outcome?.finishedMs ?? null,
          report: lastPass.outcome?.report ?? null,
          error: lastPass.error ?? null,
        }
      : null,
    unpriced_models: unpriced,
    warnings: warnings.filter((each) => typeof each === "string"),
  };
}

function problemOf(settings: Variables): string | undefined {
  try {
    checkSettings(settings);
    return undefined;
  } catch (error) {
    return describeForLog(error);
  }
}
