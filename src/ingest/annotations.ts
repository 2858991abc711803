import type { Assessment, AssessmentChange, NewAssessment } from "../model/assessment.ts";
import { Fault } from "../model/fault.ts";
import type { Owner } from "../model/stored-object.ts";
import { type Label, link, type StatedInfo, type StoredTrace } from "../model/trace.ts";
import { METADATA } from "../model/trace-keys.ts";
import type { Policy } from "../policy/policy.ts";
import { loadRules } from "../store/control/rules.ts";
import { writeFile } from "../store/files.ts";
import type { Storage, Volume } from "../store/storage.ts";
import type { InsertOptions, Outcome } from "../store/volume/annotations/add-assessments.ts";
import { insertAssessments } from "../store/volume/annotations/add-assessments.ts";
import { updateAssessment } from "../store/volume/annotations/assessments.ts";
import { checkLabelsStored, writeLabels } from "../store/volume/annotations/labels.ts";
import { loadOwners } from "../store/volume/traces/owners.ts";
import { writeStatedInfo } from "../store/volume/traces/stated.ts";
import { withRules } from "../store/with-rules.ts";
import { foreignTrace, writeByOwner } from "./by-owner.ts";

// These functions store everything that a client says about a trace apart from its spans. Each one
// first applies the redaction policy of the trace's experiment.

/**
 * Redacts the items and then writes them. Feedback may come before its trace, so the experiment can be
 * unknown. Every experiment's policy then applies, since the trace could turn up in any of them.
 */
function underPolicies<T extends { traceId: string }, R>(
  storage: Storage,
  items: T[],
  apply: (policy: Policy, item: T) => T,
  write: (volume: Volume, kept: T[]) => Promise<R>,
  likelyOwner?: number,
): Promise<R> {
  return withRules(storage, async (volume, { policies }) => {
    if (policies.size === 0) return write(volume, items);
    // What a key for one experiment sends never joins another's trace, so its owner is known.
    const { confinedTo } = volume;
    const owners = await loadOwners(
      volume,
      confinedTo === undefined ? items.map(({ traceId }) => traceId) : [],
    );
    const kept = items.map((item) => {
      const owner = confinedTo ?? owners.get(item.traceId) ?? likelyOwner;
      const own = [...policies].filter(([id]) => id === (owner ?? id));
      return own.reduce((rest, [, policy]) => apply(policy, rest), item);
    });
    return write(volume, kept);
  });
}

export function addAssessments(
  storage: Storage,
  all: NewAssessment[],
  options: InsertOptions & { likelyOwner?: number } = {},
): Promise<Outcome> {
  const write = (volume: Volume, kept: NewAssessment[]): Promise<Outcome> =>
    insertAssessments(volume, kept, options);
  return underPolicies(
    storage,
    all,
    (policy, each) => policy.assessment(each),
    write,
    options.likelyOwner,
  );
}

export function changeAssessment(
  storage: Storage,
  traceId: string,
  id: string,
  change: AssessmentChange,
): Promise<Assessment | undefined> {
  return underPolicies(
    storage,
    [{ traceId, change }],
    (policy, item) => ({ traceId, change: policy.assessment(item.change) }),
    (volume, [kept]) => updateAssessment(volume, traceId, id, kept?.change as AssessmentChange),
  );
}

export async function addLabels(storage: Storage, all: Label[]): Promise<void> {
  await storage.volume.checkRoom();
  // A link is an ID, which a pattern must not break.
  const apply = (policy: Policy, label: Label): Label =>
    label.kind === "tag" ? policy.label(label) : label;
  checkLabelsStored(await underPolicies(storage, all, apply, writeLabels));
}

/** Gives the trace as it is after the write. A trace that exists already stays in its experiment. */
export async function addStatedInfo(
  storage: Storage,
  experimentId: number,
  info: StatedInfo,
): Promise<StoredTrace> {
  const { traceId, metadata } = info;
  const runId = metadata?.[METADATA.sourceRun];
  const links = runId ? [link(traceId, "run", runId)] : [];
  let stored: StoredTrace | undefined;
  const { foreign } = await writeByOwner(
    storage,
    experimentId,
    [info],
    async (volume, { policies }, owner) => {
      stored = await writeStatedInfo(
        volume,
        owner,
        policies.get(owner)?.statedInfo(info) ?? info,
        links,
      );
    },
  );
  if (stored !== undefined) return stored;
  throw foreign > 0
    ? foreignTrace(traceId)
    : new Fault("notFound", `The experiment of tr-${traceId} has been deleted.`);
}

export async function addAttachment(
  storage: Storage,
  owner: Owner,
  name: string,
  bytes: Buffer,
): Promise<void> {
  const policy = (await loadRules(storage.control)).policies.get(owner.experimentId);
  const kept = policy ? policy.attachment(bytes) : bytes;
  if (kept === undefined) {
    throw new Fault(
      "forbidden",
      `The policy of experiment ${owner.experimentId} keeps no attachments.`,
    );
  }
  await writeFile(storage, owner, name, kept);
}
