import { writeFile } from "../archive/files.ts";
import { Fault } from "../fault.ts";
import type { Policy } from "../policy/policy.ts";
import type { Services } from "../services.ts";
import {
  type Assessment,
  type AssessmentChange,
  type NewAssessment,
  updateAssessment,
} from "../store/assessments.ts";
import type { Database } from "../store/database.ts";
import { foreignTrace } from "../store/early.ts";
import { experimentNotActive } from "../store/experiments.ts";
import type { Owner } from "../store/files.ts";
import { type Label, link, writeLabels } from "../store/labels.ts";
import { type InsertOptions, insertAssessments, type Outcome } from "../store/new-assessments.ts";
import {
  expectingOwner,
  loadOwners,
  loadRules,
  type Rules,
  withRules,
  writeWhateverTheOwner,
} from "../store/rules.ts";
import { type Statement, writeStatement } from "../store/statements.ts";
import type { StoredTrace } from "../store/traces.ts";
import { METADATA } from "../translate/trace-keys.ts";

// The ways in for all that a client says about a trace apart from its spans. Each applies the
// policy of the trace's experiment.

/** Where a trace has not come and nothing tells its experiment, every policy applies. */
async function underPolicies<T extends { traceId: string }>(
  db: Database,
  { policies }: Rules,
  items: T[],
  apply: (policy: Policy, item: T) => T,
  likelyOwner?: number,
): Promise<T[]> {
  if (policies.size === 0 || items.length === 0) return items;
  // What a key for one experiment sends never joins another's trace.
  const unknown = db.confinedTo === undefined ? items.map(({ traceId }) => traceId) : [];
  const owners = await loadOwners(db, unknown);
  return items.map((item) => {
    const owner = db.confinedTo ?? owners.get(item.traceId) ?? likelyOwner;
    const own = [...policies].filter(([id]) => id === (owner ?? id));
    return own.reduce((kept, [, policy]) => apply(policy, kept), item);
  });
}

export function addAssessments(
  unguarded: Database,
  all: NewAssessment[],
  options: InsertOptions & { likelyOwner?: number } = {},
): Promise<Outcome> {
  return withRules(unguarded, async (db, rules) => {
    const kept = await underPolicies(
      db,
      rules,
      all,
      (policy, each) => policy.assessment(each),
      options.likelyOwner,
    );
    return insertAssessments(db, kept, Date.now(), options);
  });
}

export function changeAssessment(
  unguarded: Database,
  traceId: string,
  id: string,
  change: AssessmentChange,
): Promise<Assessment | undefined> {
  return withRules(unguarded, async (db, rules) => {
    const apply = (policy: Policy, item: { traceId: string; change: AssessmentChange }) => ({
      traceId,
      change: policy.assessment(item.change),
    });
    const [kept] = await underPolicies(db, rules, [{ traceId, change }], apply);
    return updateAssessment(db, traceId, id, kept?.change as AssessmentChange);
  });
}

export function addLabels(unguarded: Database, all: Label[]): Promise<void> {
  return withRules(unguarded, async (db, rules) => {
    // A link is an ID, which a pattern must not break.
    const apply = (policy: Policy, label: Label): Label =>
      label.kind === "tag" ? policy.label(label) : label;
    await writeLabels(db, await underPolicies(db, rules, all, apply), Date.now());
  });
}

/** A trace that exists stays in its own experiment. */
export function addStatement(
  unguarded: Database,
  experimentId: number,
  statement: Statement,
): Promise<StoredTrace> {
  const { traceId, metadata } = statement;
  const runId = metadata?.[METADATA.sourceRun];
  const links = runId ? [link(traceId, "run", runId)] : [];
  return withRules(unguarded, async (db, rules) => {
    let stored: StoredTrace | undefined;
    await writeWhateverTheOwner(db, rules, [traceId], async (view) => {
      stored = await writeStatement(view, experimentId, statement, links, Date.now());
    });
    if (stored !== undefined) return stored;

    const owner = (await loadOwners(db, [traceId])).get(traceId) ?? experimentId;
    if (owner !== (db.confinedTo ?? owner)) throw foreignTrace(traceId);
    if (rules.deletedExperiments.has(owner)) throw experimentNotActive(owner);
    const kept = rules.policies.get(owner)?.statement(statement) ?? statement;
    return writeStatement(expectingOwner(db, [traceId], owner), owner, kept, links, Date.now());
  });
}

export async function addAttachment(
  services: Services,
  owner: Owner,
  name: string,
  bytes: Buffer,
): Promise<void> {
  const policy = (await loadRules(services.db)).policies.get(owner.experimentId);
  const kept = policy ? policy.attachment(bytes) : bytes;
  if (kept === undefined) {
    throw new Fault(
      "forbidden",
      `The policy of experiment ${owner.experimentId} keeps no attachments.`,
    );
  }
  await writeFile(services, owner, name, kept);
}
