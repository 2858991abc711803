import type { Services } from "../services.ts";
import { archiveAfterOf, type Variables } from "../settings.ts";
import { listBacklogs } from "../store/backlog.ts";
import { countHoldings, type Holdings } from "../store/status.ts";
import { TAGS } from "../translate/trace-keys.ts";
import { LAST_PASS, type LastPass } from "./pass.ts";
import { CROWDED_SHARE, dueAgeMs, POLICY_TAGS } from "./policy.ts";
import { RESTORE } from "./restore/progress.ts";

/** The schedule fires every five minutes, and no pass may run for more than fifteen. */
const OVERDUE_MS = 30 * 60_000;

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
  const [holdings, databaseBytes, lastPass, restore] = await Promise.all([
    countHoldings(db, cutoffs),
    db.sizeBytes(),
    LAST_PASS.load(db),
    RESTORE.load(db),
  ]);
  const oldestMs = backlogs.find((backlog) => backlog.oldestMs !== null)?.oldestMs ?? null;
  const percent = Math.floor((100 * databaseBytes) / db.limitBytes);
  const warnings = [
    db.isFull(databaseBytes) && "The database is full, and refuses new data.",
    databaseBytes > db.limitBytes * CROWDED_SHARE &&
      `The database is at ${percent}% of its limit, so the oldest spans are archived early. ` +
        "Index rows stay in it: to free those, delete traces or set SPANLOFT_DELETE_AFTER.",
    lastPass?.outcome?.error && `The last pass failed: ${lastPass.outcome.error}`,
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
