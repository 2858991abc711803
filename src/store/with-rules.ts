import { sql } from "drizzle-orm";
import { lastSeenRules, loadRules, type Rules } from "./control/rules.ts";
import type { Volume } from "./sql/database.ts";
import { wasAborted } from "./sql/errors.ts";
import { RULES_VERSION } from "./sql/state.ts";
import type { Storage } from "./storage.ts";

const MAX_ATTEMPTS = 4;

/**
 * Runs a write to the volume under the rules that this isolate saw last, which saves a call to the
 * control database. Each of its transactions aborts if the rules have changed, and the write is
 * then run again, so it must be safe to repeat. If it names an experiment, the rules are recent
 * enough to tell whether that exists.
 */
export async function withRules<T>(
  { control, volume }: Storage,
  write: (volume: Volume, rules: Rules) => Promise<T>,
  experimentId = 0,
): Promise<T> {
  let rules = lastSeenRules(control);
  if (!rules.experiments.has(experimentId)) rules = await loadRules(control);
  for (let attempt = 1; ; attempt++, rules = await loadRules(control)) {
    try {
      return await write(volume.abortingIf(sql`${RULES_VERSION} <> ${rules.version}`), rules);
    } catch (error) {
      if (!wasAborted(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
