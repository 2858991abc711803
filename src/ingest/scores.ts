import type { NewAssessment } from "../model/assessment.ts";
import type { Fault } from "../model/fault.ts";
import type { Storage } from "../store/storage.ts";
import { type Allowance, explainRefusal } from "../store/volume/annotations/add-assessments.ts";
import { addAssessments } from "./annotations.ts";

// A score is feedback from one of Langfuse's SDKs. Unlike other feedback, it is replaced when its
// ID is sent again, since that is how Langfuse's users change a score.

/** The source ID of every score. Feedback from any other source is never replaced. */
export const SCORE_SOURCE = "langfuse";

type Identity = Pick<NewAssessment, "traceId" | "id">;

const keyOf = ({ traceId, id }: Identity): string => traceId + id;

/** Stores the scores, and gives a function that tells why one was refused. It is safe to repeat. */
export async function addScores(
  storage: Storage,
  all: NewAssessment[],
  { allowance, mayReplace }: { allowance: Allowance; mayReplace: boolean },
): Promise<(score: Identity) => Fault | undefined> {
  const options = { allowance, replaces: mayReplace };
  const { refused } = await addAssessments(storage, mergeRepeats(all), options);
  const faults = new Map(refused.map((refusal) => [keyOf(refusal), explainRefusal(refusal)]));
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
