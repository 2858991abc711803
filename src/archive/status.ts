import { describeForLog } from "../fault.ts";
import type { Services } from "../services.ts";
import { archiveAfterOf, checkSettings, type Variables } from "../settings.ts";
import { listBacklogs } from "../store/backlog.ts";
import { listDamaged } from "../store/damage.ts";
import type { Damage } from "../store/schema.ts";
import { countHoldings, type Holdings } from "../store/status.ts";
import { TAGS } from "../translate/trace-keys.ts";
import { LAST_PASS, type LastPass } from "./pass.ts";
import { CROWDED_SHARE, dueAgeMs, POLICY_TAGS } from "./policy.ts";
import { RESTORE } from "./restore/progress.ts";

/** The schedule fires every five minutes, and no pass may run for more than fifteen. */
const OVERDUE_MS = 30 * 60_000;
const NAMED_OBJECTS = 10;

export interface Status extends Holdings {
  databaseBytes: number;
  oldestMs: number | null;
  lastPass: LastPass | undefined;
  warnings: string[];
}

export async function readStatus(
  { db, archive }: Services,
  settings: Variables,
  nowMs: number,
): Promise<Status> {
  const backlogs = await listBacklogs(db, POLICY_TAGS);
  const cutoffs = backlogs.map(({ experimentId, tags }): [number, number] => [
    experimentId,
    nowMs - dueAgeMs(tags, archiveAfterOf(settings)),
  ]);
  const [holdings, databaseBytes, lastPass, restore, damaged] = await Promise.all([
    countHoldings(db, cutoffs),
    db.sizeBytes(),
    LAST_PASS.load(db),
    RESTORE.load(db),
    listDamaged(db, NAMED_OBJECTS),
  ]);
  const oldestMs = backlogs.find((backlog) => backlog.oldestMs !== null)?.oldestMs ?? null;
  const percent = Math.floor((100 * databaseBytes) / db.limitBytes);
  const settingsProblem = problemOf(settings);
  const warnings = [
    db.isFull(databaseBytes) && "The database is full, and refuses new data.",
    databaseBytes > db.limitBytes * CROWDED_SHARE &&
      `The database is at ${percent}% of its limit, so the oldest spans are archived early. ` +
        "Index rows stay in it: to free those, delete traces or set SPANLOFT_DELETE_AFTER.",
    settingsProblem,
    lastPass?.error &&
      lastPass.error !== settingsProblem &&
      `The last pass failed: ${lastPass.error}`,
    nowMs - (lastPass?.unfinishedSinceMs ?? nowMs) > OVERDUE_MS &&
      "No pass has finished for over 30 minutes. They may be running out of time or memory.",
    ...damaged.first.map((object) => archive.explain(object, object.damage as Damage)),
    damaged.count > NAMED_OBJECTS &&
      `${damaged.count - NAMED_OBJECTS} more archive objects are missing or damaged.`,
    nowMs - (lastPass?.startedMs ?? oldestMs ?? nowMs) > OVERDUE_MS &&
      "No pass has started for over 30 minutes. Check the Worker's cron trigger.",
    holdings.failed > 0 &&
      `${holdings.failed} traces could not be read, and have the tag ${TAGS.archivalFailure}.`,
    restore && `A restore from ${restore.from} is under way. Nothing is archived until it is done.`,
    ...holdings.archives.map(({ url }) => archive.adviceOnMove(url)),
  ];
  return {
    ...holdings,
    databaseBytes,
    oldestMs,
    lastPass,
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
