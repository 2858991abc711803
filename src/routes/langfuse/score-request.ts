import { createHash } from "node:crypto";
import { z } from "zod";
import { SCORE_SOURCE } from "../../ingest/scores.ts";
import type { NewAssessment } from "../../model/assessment.ts";
import { Fault } from "../../model/fault.ts";
import type { Texts } from "../../model/text.ts";
import { assessmentId, toNewAssessment } from "../mlflow/assessment-request.ts";
import { isObject, message, shortText, spanId, time, traceId, validate } from "../request.ts";

const SOURCE_TYPES = { API: "CODE", ANNOTATION: "HUMAN", EVAL: "LLM_JUDGE" } as const;

const score = message({
  id: z.string().optional(),
  trace_id: traceId.optional(),
  observation_id: spanId.optional(),
  name: shortText.min(1),
  value: z.unknown().optional(),
  data_type: z.enum(["NUMERIC", "BOOLEAN", "CATEGORICAL", "TEXT", "CORRECTION"]).optional(),
  comment: z.string().optional(),
  metadata: z.unknown().optional(),
  environment: shortText.optional(),
  config_id: shortText.optional(),
  source: z.enum(["API", "ANNOTATION", "EVAL"]).default("API"),
  timestamp: time.optional(),
});

type Score = z.output<typeof score>;

/** Reads a score as feedback, and throws if it is not valid. A public key speaks for a person. */
export function scoreAsFeedback(input: unknown, isPublic: boolean, nowMs: number): NewAssessment {
  const sent = validate(input, score);
  if (sent.trace_id === undefined) {
    throw new Fault(
      "invalid",
      "Spanloft keeps scores of traces and observations, not of sessions or dataset runs. Give " +
        "this score a traceId.",
    );
  }
  const assessment = {
    assessment_id: sent.id && asAssessmentId(sent.id),
    assessment_name: sent.name,
    feedback: { value: feedbackValue(sent) },
    span_id: sent.observation_id,
    rationale: sent.comment,
    source: {
      source_type: isPublic ? "HUMAN" : SOURCE_TYPES[sent.source],
      source_id: SCORE_SOURCE,
    } as const,
    metadata: metadataOf(sent),
    create_time: sent.timestamp,
  };
  return toNewAssessment(assessment, sent.trace_id, nowMs);
}

/** A score's ID may be any text. One that an assessment cannot have is replaced by its hash. */
function asAssessmentId(id: string): string {
  if (assessmentId.safeParse(id).success) return id;
  return `a-${createHash("sha256").update(id).digest("hex").slice(0, 32)}`;
}

function feedbackValue({ value = null, data_type }: Score): unknown {
  // The body's parser wraps a number such as 1.0 to keep it exact, and this unwraps it.
  const plain: unknown = JSON.parse(JSON.stringify(value));
  const expected = (what: string): Fault =>
    new Fault("invalid", `Invalid value for value: expected ${what}.`);
  if (data_type === "BOOLEAN") {
    if (plain === 0 || plain === 1 || typeof plain === "boolean") return Boolean(plain);
    throw expected("0 or 1 in a BOOLEAN score");
  }
  if (data_type === "NUMERIC" && typeof plain !== "number") {
    throw expected("a number in a NUMERIC score");
  }
  if (typeof plain === "object") throw expected("a number or a string");
  return value;
}

/** A score's metadata is any JSON, whereas an assessment's is an object of strings. */
function metadataOf({ metadata, environment, config_id }: Score): Texts {
  const all = {
    ...(isObject(metadata) ? metadata : { metadata }),
    "langfuse.environment": environment,
    "langfuse.config_id": config_id,
  };
  return Object.fromEntries(
    Object.entries(all)
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}
