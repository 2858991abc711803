import { z } from "zod";
import { addAssessmentsOrThrow } from "../../ingest/edits.ts";
import { limits } from "../../model/limits.ts";
import { endpoint } from "../endpoint.ts";
import { assessmentId, sourceType, toNewAssessment } from "../mlflow/assessment-request.ts";
import { oneOrMany, spanId, stringMap, traceId } from "../request.ts";

const shortText = z.string().trim().min(1).max(limits.keyChars);

// Unknown fields are refused, because a misspelt one would otherwise be lost silently.
const feedback = z.strictObject({
  trace_id: traceId.describe("32 hex digits, with or without tr-"),
  name: shortText,
  value: z.unknown().refine((value) => value !== undefined && value !== null, "expected a value"),
  id: assessmentId.nullish().describe("Makes a retry safe. Unique within the trace."),
  span_id: spanId.nullish(),
  rationale: z.string().nullish(),
  source_type: sourceType.nullish().describe("HUMAN unless given"),
  source_id: shortText.nullish().describe("Who or what judged"),
  metadata: stringMap.nullish(),
});

export const feedbackEndpoint = endpoint("POST /api/v1/feedback", ["ingest", "feedback"], {
  summary: "Add feedback to a trace, or a list of it to several. A trace need not have come yet.",
  body: oneOrMany(feedback, limits.batchItems),
  reply: z.object({ feedback: z.array(z.object({ id: z.string(), trace_id: z.string() })) }),
  async handle({ access, storage, body }) {
    const nowMs = Date.now();
    const assessments = [body].flat().map((item) =>
      toNewAssessment(
        {
          assessment_id: item.id ?? undefined,
          assessment_name: item.name,
          feedback: { value: item.value },
          span_id: item.span_id ?? undefined,
          rationale: item.rationale ?? undefined,
          source: {
            source_type: item.source_type ?? "HUMAN",
            source_id: item.source_id ?? "default",
          },
          metadata: item.metadata ?? undefined,
        },
        item.trace_id,
        nowMs,
      ),
    );
    access.checkMayAdd(assessments);
    const options = { allowance: access.allowance, isAllOrNone: true };
    await addAssessmentsOrThrow(storage, assessments, options);
    return { feedback: assessments.map(({ id, traceId }) => ({ id, trace_id: `tr-${traceId}` })) };
  },
});
