import { sql } from "drizzle-orm";
import { boundRows, list } from "../../sql/bound.ts";
import { type Control, cachedPerDatabase } from "../../sql/database.ts";
import { ALL_TIME, type ExperimentStarts, type StartRange } from "../../sql/search/slices.ts";
import { latestFirst, type Opening } from "./openings.ts";

// The control database knows when the traces of each sealed volume started, so that a list or a
// chart can pass over most volumes. The bounds only ever widen, and so may be wider than needed.

export async function widenStarts(
  control: Control,
  volume: number,
  starts: ExperimentStarts[],
): Promise<void> {
  const widen = sql`INSERT INTO volume_starts (volume, experiment_id, from_ms, to_ms)
    SELECT ${volume}, * FROM ${boundRows(starts, "experimentId", "fromMs", "toMs")} WHERE true
    ON CONFLICT DO UPDATE SET from_ms = min(from_ms, excluded.from_ms), to_ms = max(to_ms, excluded.to_ms)
    WHERE excluded.from_ms < from_ms OR excluded.to_ms > to_ms`;
  await control.repeatable().query("volumes.widenStarts", widen);
}

export type Surveyed = Opening & StartRange;

const MOST_SURVEYS = 200;
const lastSurveys = cachedPerDatabase(() => new Map<string, Surveyed[]>());

/** What `surveyStarts` last gave this isolate for these experiments. It makes no call. */
export function lastSurveyOf(control: Control, experimentIds: number[]): Surveyed[] | undefined {
  return lastSurveys(control).get(experimentIds.join());
}

/**
 * The volumes that may hold traces of these experiments, latest opening first, each with bounds on
 * the starts of those traces.
 */
export async function surveyStarts(control: Control, experimentIds: number[]): Promise<Surveyed[]> {
  const holders = sql<Surveyed>`
    SELECT volume, opening, ${ALL_TIME.fromMs} AS fromMs, ${ALL_TIME.toMs} AS toMs FROM volumes WHERE NOT is_indexed
    UNION ALL
    SELECT volume, opening, min(from_ms), max(to_ms) FROM volumes CROSS JOIN volume_starts USING (volume)
    WHERE is_indexed AND experiment_id IN ${list(experimentIds)} GROUP BY volume
    ORDER BY opening DESC`;
  const found = latestFirst(control, await control.query("volumes.findStarts", holders));
  const surveys = lastSurveys(control);
  if (surveys.size === MOST_SURVEYS) surveys.clear();
  surveys.set(experimentIds.join(), found);
  return found;
}
