import { sql } from "drizzle-orm";
import { Policy } from "../../policy/policy.ts";
import { PriceList } from "../../translate/pricing.ts";
import { type Control, cachedPerDatabase } from "../sql/database.ts";
import { RULES_VERSION } from "../sql/state.ts";
import { orm } from "../sql/steps.ts";
import { SELECT_PRICES } from "./prices.ts";
import { experiments } from "./tables.ts";

/** What every write of traces must follow, as of one moment. */
export interface Rules {
  version: string;
  prices: PriceList;
  /** The redaction policies by experiment ID. Most experiments have none. */
  policies: Map<number, Policy>;
  /**
   * The IDs of the known experiments. Creating one does not change `version`, so a new one may be
   * missing here. An ID in this set stays valid, since an experiment's row is never deleted.
   */
  experiments: Set<number>;
  deletedExperiments: Set<number>;
}

const lastSeen = cachedPerDatabase((): { rules: Rules } => ({
  rules: {
    version: "",
    prices: new PriceList([]),
    policies: new Map(),
    experiments: new Set([0]),
    deletedExperiments: new Set(),
  },
}));

/** The rules as this isolate last saw them, without a call. They may have changed since. */
export function lastSeenRules(control: Control): Rules {
  return lastSeen(control).rules;
}

const SELECT_VERSION = sql<{ version: string }>`SELECT ${RULES_VERSION} AS version`;

export async function loadRulesVersion(control: Control): Promise<string> {
  const [current] = await control.query("rules.loadVersion", SELECT_VERSION);
  return current?.version as string;
}

export async function loadRules(control: Control): Promise<Rules> {
  const { id, policy, isDeleted } = experiments;
  const { current, prices, all } = await control.transact("rules.load", {
    current: SELECT_VERSION,
    prices: SELECT_PRICES,
    all: orm.select({ id, policy, isDeleted }).from(experiments),
  });
  const seen = lastSeen(control);
  const version = current[0]?.version as string;
  // Compiling the policies' patterns takes long, so rules that have not changed are kept.
  if (version !== seen.rules.version) {
    seen.rules = {
      ...seen.rules,
      version,
      prices: new PriceList(prices),
      policies: new Map(
        all.flatMap((each) => (each.policy ? [[each.id, new Policy(each.policy)]] : [])),
      ),
      deletedExperiments: new Set(all.filter((each) => each.isDeleted).map((each) => each.id)),
    };
  }
  seen.rules.experiments = new Set(all.map((each) => each.id));
  return seen.rules;
}
