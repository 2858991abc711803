import { z } from "zod";
import type { AssessmentChange, NewAssessment } from "../../model/assessment.ts";
import { Fault } from "../../model/fault.ts";
import { snakeCase } from "../../model/text.ts";
import { unwrapJson } from "../../otlp/value-json.ts";
import { parseExactJson } from "../exact-json.ts";
import { message, shortText, stringMap, time } from "../request.ts";

const SOURCE_TYPES = ["SOURCE_TYPE_UNSPECIFIED", "HUMAN", "LLM_JUDGE", "CODE"] as const;

export const sourceType = z.string().trim().toUpperCase().pipe(z.enum(SOURCE_TYPES));
export const assessmentId = z
  .string()
  .regex(/^(?:\w[\w.:-]{0,99})?$/, "expected up to 100 letters, digits or any of _ . : -");

const feedback = message({
  value: z.unknown().optional(),
  error: message({
    error_code: z.string().optional(),
    error_message: z.string().optional(),
    stack_trace: z.string().optional(),
  }).optional(),
});

const expectation = message({
  value: z.unknown().optional(),
  serialized_value: message({
    serialization_format: z.literal("JSON_FORMAT"),
    value: z.string(),
  }).optional(),
});

const changeableFields = {
  assessment_name: shortText.optional(),
  feedback: feedback.optional(),
  expectation: expectation.optional(),
  rationale: z.string().optional(),
  metadata: stringMap.optional(),
};

export const newAssessment = message({
  ...changeableFields,
  assessment_name: shortText.min(1),
  assessment_id: assessmentId.optional(),
  issue: message({ issue_name: z.string() }).optional(),
  span_id: shortText.optional(),
  overrides: shortText.optional(),
  source: message({
    source_type: sourceType.optional(),
    source_id: shortText.optional(),
  }).optional(),
  create_time: time.optional(),
  last_update_time: time.optional(),
});

export const updateRequest = message({
  assessment: message(changeableFields),
  update_mask: z.string().min(1),
});

type Fields = z.output<typeof updateRequest>["assessment"];
type Judgement = Pick<NewAssessment, "kind" | "value" | "error">;

export function toNewAssessment(
  assessment: z.output<typeof newAssessment>,
  traceId: string,
  nowMs: number,
): NewAssessment {
  const { issue } = assessment;
  const judgement: Judgement = issue
    ? { kind: "issue", value: JSON.stringify(issue.issue_name), error: null }
    : judgementOf(assessment);
  // These are the source types that MLflow's own client uses when none is given.
  const defaultSource = { feedback: "CODE", expectation: "HUMAN", issue: "LLM_JUDGE" }[
    judgement.kind
  ];
  return {
    ...judgement,
    traceId,
    id: assessment.assessment_id || `a-${crypto.randomUUID().replaceAll("-", "")}`,
    name: assessment.assessment_name,
    spanId: assessment.span_id || null,
    overrides: assessment.overrides || null,
    sourceType: assessment.source?.source_type ?? defaultSource,
    sourceId: assessment.source?.source_id ?? null,
    rationale: assessment.rationale ?? null,
    metadata: assessment.metadata ?? {},
    createdMs: assessment.create_time ?? nowMs,
    updatedMs: assessment.last_update_time ?? nowMs,
  };
}

/**
 * Only the fields that `update_mask` names are changed. As in MLflow, unknown names are ignored.
 */
export function toChange(
  { assessment, update_mask }: z.output<typeof updateRequest>,
  nowMs: number,
): AssessmentChange {
  const mask = new Set(update_mask.split(",").map((path) => snakeCase(path.trim())));
  const change: AssessmentChange = { updatedMs: nowMs };
  if (mask.has("assessment_name")) {
    if (!assessment.assessment_name)
      throw new Fault("invalid", "assessment_name must not be empty.");
    change.name = assessment.assessment_name;
  }
  if (mask.has("rationale")) change.rationale = assessment.rationale ?? null;
  if (mask.has("metadata")) change.metadata = assessment.metadata ?? {};
  if (!mask.has("feedback") && !mask.has("expectation")) return change;

  const judgement = judgementOf(assessment);
  if (mask.has(judgement.kind === "feedback" ? "expectation" : "feedback")) {
    throw new Fault("invalid", `update_mask names a kind other than the ${judgement.kind} sent.`);
  }
  return { ...change, ...judgement };
}

function judgementOf({ feedback, expectation }: Fields): Judgement {
  if (feedback && !expectation) {
    const value = JSON.stringify(feedback.value ?? null);
    return { kind: "feedback", value, error: feedback.error ?? null };
  }
  if (!expectation || feedback) {
    throw new Fault("invalid", "An assessment needs exactly one of feedback and expectation.");
  }
  return { kind: "expectation", value: expectedJson(expectation), error: null };
}

function expectedJson({ value, serialized_value }: z.output<typeof expectation>): string {
  const text = serialized_value?.value ?? JSON.stringify(value ?? null);
  // A list or an object is kept as the text that was sent. It skips the strict check below, because
  // Python may write NaN inside it.
  if (typeof unwrapJson(text) === "object") return text;
  if (parseExactJson(text, "serialized_value") !== null) return text;
  throw new Fault("invalid", "An expectation needs a value other than null.");
}
