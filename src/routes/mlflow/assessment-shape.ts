import type { Assessment } from "../../model/assessment.ts";
import { parseExactJson } from "../exact-json.ts";

export function assessmentShape(assessment: Assessment): object {
  const { metadata } = assessment;
  return {
    assessment_id: assessment.id,
    assessment_name: assessment.name,
    trace_id: `tr-${assessment.traceId}`,
    span_id: assessment.spanId ?? undefined,
    source: { source_type: assessment.sourceType, source_id: assessment.sourceId ?? undefined },
    create_time: new Date(assessment.createdMs).toISOString(),
    last_update_time: new Date(assessment.updatedMs).toISOString(),
    [assessment.kind]: judgementShape(assessment),
    rationale: assessment.rationale ?? undefined,
    metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
    overrides: assessment.overrides ?? undefined,
    valid: assessment.valid,
  };
}

function judgementShape({ kind, value, error }: Assessment): object {
  if (kind === "issue") return { issue_name: JSON.parse(value) };
  // MLflow sends an expected list or object as text, since protobuf would make its integers floats.
  if (kind === "expectation" && /^\s*[[{]/.test(value)) {
    return { serialized_value: { serialization_format: "JSON_FORMAT", value } };
  }
  return { value: parseExactJson(value, "The value", true), error: error ?? undefined };
}
