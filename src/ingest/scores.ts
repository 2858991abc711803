import type { NewAssessment } from "../model/assessment.ts";
import { Fault } from "../model/fault.ts";
import type { Storage } from "../store/storage.ts";
import {
  type Allowance,
  explainRefusal,
  type Refusal,
} from "../store/volume/annotations/add-assessments.ts";
import { loadAssessment } from "../store/volume/annotations/assessments.ts";
import { addAssessments, changeAssessment } from "./annotations.ts";

// A score is feedback from one of Langfuse's SDKs. Unlike other feedback, it is replaced when its
// ID is sent again, since that is how Langfuse's users change a score.

/** The source ID of every score. Feedback from any other source is never replaced. */
export const SCORE_SOURCE = "langfuse";
/** Each replacement takes a few D1 calls, and an invocation may make only 1,000. */
const MAX_REPLACEMENTS = 100;
/** No assessment has this ID, so one that overrides it is always refused. */
const NO_ID = "~";

type Identity = Pick<NewAssessment, "traceId" | "id">;

const keyOf = ({ traceId, id }: Identity): string => traceId + id;
const isTaken = ({ reason }: Refusal): boolean => reason === "idTaken";

/** Stores the scores, and gives a function that tells why one was refused. It is safe to repeat. */
export async function addScores(
  storage: Storage,
  all: NewAssessment[],
  { allowance, mayReplace }: { allowance: Allowance; mayReplace: boolean },
): Promise<(score: Identity) => Fault | undefined> {
  const scores = mergeRepeats(all);
  const known = mayReplace ? await findKnownWithMetadata(storage, scores) : [];
  const { refused } = await addAssessments(storage, scores, { allowance });
  const faults = new Map(refused.map((refusal) => [keyOf(refusal), explainRefusal(refusal)]));

  const taken = new Set([...known, ...refused].filter(isTaken).map(keyOf));
  const resent = mayReplace ? scores.filter((score) => taken.has(keyOf(score))) : [];
  const full = await findFullTraces(storage, resent.slice(0, MAX_REPLACEMENTS), allowance);
  for (const [index, score] of resent.entries()) {
    const fault =
      index < MAX_REPLACEMENTS
        ? (full.get(score.traceId) ?? (await replace(storage, score)))
        : new Fault("tooLarge", `A request may replace at most ${MAX_REPLACEMENTS} scores.`);
    if (fault) faults.set(keyOf(score), fault);
    else faults.delete(keyOf(score));
  }
  return (score) => faults.get(keyOf(score));
}

/** Makes one score of those that share an ID, as if each had replaced the one before. */
function mergeRepeats(all: NewAssessment[]): NewAssessment[] {
  return [...Map.groupBy(all, keyOf).values()].map((repeats) => ({
    ...(repeats.at(-1) as NewAssessment),
    spanId: repeats.findLast(({ spanId }) => spanId !== null)?.spanId ?? null,
    rationale: repeats.findLast(({ rationale }) => rationale !== null)?.rationale ?? null,
    metadata: Object.fromEntries(repeats.flatMap(({ metadata }) => Object.entries(metadata))),
  }));
}

/**
 * The store takes a score that differs only in its metadata for a retry, and would drop the change.
 * So we first offer each score that has metadata in a form that cannot be stored. The reason for
 * its refusal tells whether its ID is taken.
 */
async function findKnownWithMetadata(
  storage: Storage,
  scores: NewAssessment[],
): Promise<Refusal[]> {
  const offers = scores.filter(({ metadata }) => Object.keys(metadata).length > 0).map(unstorable);
  return offers.length > 0 ? (await addAssessments(storage, offers)).refused : [];
}

/**
 * The store does not check a change against the key's allowance, so replacements could fill a trace
 * without limit. We take their size off the allowance, and ask whether each trace still has room for
 * an empty score. Those are offered all or none, after one that cannot be stored.
 */
async function findFullTraces(
  storage: Storage,
  scores: NewAssessment[],
  { earlyItems, bytesOfTrace }: Allowance,
): Promise<Map<string, Fault>> {
  if (scores[0] === undefined) return new Map();
  const offers = [unstorable(scores[0]), ...scores.map(emptied)].map((score) => ({
    ...score,
    id: crypto.randomUUID(),
  }));
  const allowance = {
    earlyItems: earlyItems + offers.length,
    bytesOfTrace: bytesOfTrace - Buffer.byteLength(JSON.stringify(scores)),
  };
  const { refused } = await addAssessments(storage, offers, { allowance, isAllOrNone: true });
  const full = refused.filter(({ reason }) => reason === "traceFull");
  return new Map(full.map((refusal) => [refusal.traceId, explainRefusal(refusal)]));
}

function emptied(score: NewAssessment): NewAssessment {
  return { ...score, name: "", value: "null", rationale: null, metadata: {} };
}

function unstorable(score: NewAssessment): NewAssessment {
  return { ...emptied(score), overrides: NO_ID };
}

async function replace(storage: Storage, score: NewAssessment): Promise<Fault | undefined> {
  const { traceId, id, spanId, name, value, rationale, metadata, updatedMs } = score;
  const stored = await loadAssessment(storage.volume, traceId, id);
  if (stored?.sourceId !== SCORE_SOURCE || stored.kind !== "feedback") {
    return explainRefusal({ ...score, reason: "idTaken" });
  }
  if (spanId !== null && spanId !== stored.spanId) {
    return new Fault("invalid", `The score '${id}' cannot move to another observation.`);
  }
  const change = { name, value, metadata, updatedMs, ...(rationale !== null && { rationale }) };
  await changeAssessment(storage, traceId, id, change);
  return undefined;
}
