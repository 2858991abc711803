import { Fault } from "./fault.ts";
import type { Texts } from "./text.ts";

/** Feedback, an expectation or an issue, on a trace or on one of its spans. */
export interface NewAssessment {
  traceId: string;
  id: string;
  /** The ID of the assessment that this one replaces. */
  overrides: string | null;
  spanId: string | null;
  name: string;
  kind: "feedback" | "expectation" | "issue";
  sourceType: string;
  sourceId: string | null;
  createdMs: number;
  updatedMs: number;
  /** JSON, kept as text so that 64-bit integers stay exact. */
  value: string;
  error: Partial<Texts> | null;
  rationale: string | null;
  metadata: Texts;
}

/** An assessment shares its chain with all that override it. */
export type ChainedAssessment = NewAssessment & { chain: string };

/** Only the newest assessment of a chain is valid. */
export type Assessment = ChainedAssessment & { valid: boolean };

/** `metadata` is merged into what is stored. `kind` is only checked, since it cannot change. */
export type AssessmentChange = Partial<
  Pick<NewAssessment, "name" | "kind" | "value" | "error" | "rationale" | "metadata">
> & { updatedMs: number };

export function assessmentNotFound(traceId: string, id: string): Fault {
  return new Fault("notFound", `Trace tr-${traceId} has no assessment with ID '${id}'.`);
}
