import { Policy } from "../policy/policy.ts";
import { PriceList } from "../translate/pricing.ts";
import { BOUND_IDS } from "./columns.ts";
import { abortIf, type Database, wasAborted } from "./database.ts";
import { decodePrices, SELECT_PRICES } from "./prices.ts";
import { RULES_VERSION } from "./state.ts";

/** What the admin has set that every write must follow, as of one moment. */
export interface Rules {
  version: string;
  prices: PriceList;
  /** By experiment. Most have none. */
  policies: Map<number, Policy>;
  deletedExperiments: Set<number>;
}

const MAX_ATTEMPTS = 4;

let lastSeen: Rules = {
  version: "",
  prices: new PriceList([]),
  policies: new Map(),
  deletedExperiments: new Set(),
};

export async function loadRules(db: Database): Promise<Rules> {
  const [[current], prices, policies, deleted] = await db.batch([
    db.statement(`SELECT ${RULES_VERSION} AS version`),
    db.statement(SELECT_PRICES),
    db.statement("SELECT id, policy FROM experiments WHERE policy IS NOT NULL"),
    db.statement("SELECT id FROM experiments WHERE is_deleted"),
  ]);
  if (current?.version === lastSeen.version) return lastSeen;
  lastSeen = {
    version: current?.version as string,
    prices: new PriceList(decodePrices(prices)),
    policies: new Map(
      policies.map(({ id, policy }) => [id as number, new Policy(JSON.parse(policy as string))]),
    ),
    deletedExperiments: new Set(deleted.map(({ id }) => id as number)),
  };
  return lastSeen;
}

/**
 * Runs a write under the rules that this isolate saw last, which saves it a call. Each of its calls
 * aborts if they have changed, and it is then run again, so it must be safe to repeat.
 */
export async function withRules<T>(
  db: Database,
  write: (db: Database, rules: Rules) => Promise<T>,
): Promise<T> {
  for (let attempt = 1, rules = lastSeen; ; attempt++, rules = await loadRules(db)) {
    try {
      return await write(db.guardedBy(abortIf(db, `${RULES_VERSION} <> ?1`, rules.version)), rules);
    } catch (error) {
      if (!wasAborted(error) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/**
 * Tries a write without first asking which experiments its traces are in, which saves a call. False,
 * and the caller must ask, if that matters: because of a policy, the key, or a deleted experiment.
 */
export async function writeWhateverTheOwner(
  db: Database,
  { policies, deletedExperiments }: Rules,
  traceIds: string[],
  write: (db: Database) => Promise<unknown>,
): Promise<boolean> {
  if (policies.size > 0 || db.confinedTo !== undefined) return false;
  if (deletedExperiments.size === 0) return write(db).then(() => true);
  const isAnyDeleted = `EXISTS (SELECT 1 FROM traces t CROSS JOIN experiments e ON e.id = t.experiment_id
    WHERE t.trace_id IN ${BOUND_IDS} AND e.is_deleted)`;
  return write(db.guardedBy(abortIf(db, isAnyDeleted, JSON.stringify(traceIds)))).then(
    () => true,
    (error) => (wasAborted(error) ? false : Promise.reject(error)),
  );
}

/** For a write inside `withRules` that was prepared for one experiment, and for no other. */
export function expectingOwner(db: Database, traceIds: string[], experimentId: number): Database {
  const elsewhere = `EXISTS (SELECT 1 FROM traces WHERE trace_id IN ${BOUND_IDS} AND +experiment_id <> ?2)`;
  return db.guardedBy(abortIf(db, elsewhere, JSON.stringify(traceIds), experimentId));
}

/** The experiment of each of these traces that exists, whatever the key may reach. */
export async function loadOwners(db: Database, traceIds: string[]): Promise<Map<string, number>> {
  if (traceIds.length === 0) return new Map();
  const rows = await db.all<{ id: string; owner: number }>(
    db.statement(
      `SELECT lower(hex(trace_id)) AS id, experiment_id AS owner FROM traces WHERE trace_id IN ${BOUND_IDS}`,
      JSON.stringify(traceIds),
    ),
  );
  return new Map(rows.map(({ id, owner }) => [id, owner]));
}
