import { describeForLog } from "../model/fault.ts";
import { sumOf } from "../model/lists.ts";
import { archiveAfterOf, archiveUrlOf, checkSettings, type Variables } from "../model/settings.ts";
import type { Damage } from "../model/stored-object.ts";
import { TAGS } from "../model/trace-keys.ts";
import { listAlerts } from "../store/control/alerts/alerts.ts";
import { listExperiments } from "../store/control/experiments/experiments.ts";
import { loadOpenings } from "../store/control/volumes/openings.ts";
import { examineVolumes } from "../store/placement/roll-over.ts";
import { type Storage, type Volume, volumeAt } from "../store/storage.ts";
import { warningsOfAlerts } from "./alert-warnings.ts";
import { describeVolumes, judgeCapacity } from "./capacity.ts";
import { hasRoomToIndex } from "./index-volume.ts";
import { LAST_PASS } from "./last-pass.ts";
import type { Status } from "./reports.ts";
import { RESTORE } from "./restore/progress.ts";
import { dueAgeMs, RETENTION_TAGS } from "./retention.ts";
import { sumUp } from "./summaries.ts";

/** The schedule fires every five minutes, and no pass may run for more than fifteen. */
const OVERDUE_MS = 30 * 60_000;

export async function readStatus(storage: Storage, settings: Variables): Promise<Status> {
  const { control, archive } = storage;
  const nowMs = Date.now();
  const [experiments, inUse, lastPass, restore, alerts] = await Promise.all([
    listExperiments(control, RETENTION_TAGS),
    loadOpenings(control),
    LAST_PASS.load(control),
    RESTORE.load(control),
    listAlerts(control),
  ]);
  const cutoffs = experiments.map(({ id, tags }) => ({
    id,
    cutoffMs: nowMs - dueAgeMs(tags, archiveAfterOf(settings)),
  }));
  const volumes = inUse.map(({ volume }) => volumeAt(storage, volume));
  const examining = examineVolumes(storage, inUse);
  // The sums do not wait to hear which volumes answer, because nearly always all of them do.
  const { backlog, ledgers, unpriced } = await sumUp(volumes, cutoffs).catch(async () => {
    const found = await examining;
    const answering = volumes.filter(({ index }) => !found[index]?.problem);
    return sumUp(answering, cutoffs);
  });
  const examined = await examining;
  const { archives, damaged, damagedCount, unsavedRecords } = ledgers;
  const { sizeBytes, limitBytes } = volumes[0] as Volume;
  const { capacity, warnings: ofRoom } = judgeCapacity(examined, inUse, lastPass?.sizes ?? []);
  const unnamed = damagedCount - damaged.length;
  const settingsProblem = problemOf(settings);
  const warnings = [
    ...ofRoom,
    inUse.slice(1).some(({ isIndexed }) => !isIndexed) &&
      !hasRoomToIndex(control) &&
      "DB has no room to index the other databases, which slows requests down. Delete some of its traces.",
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
    ...warningsOfAlerts(alerts, nowMs),
  ];
  return {
    database: { bytes: sizeBytes, limit_bytes: limitBytes },
    capacity,
    volumes: describeVolumes(examined, inUse),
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
