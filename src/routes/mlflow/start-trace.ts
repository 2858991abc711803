import { createHash } from "node:crypto";
import { z } from "zod";
import { startTrace } from "../../ingest/start-trace.ts";
import type { NewAssessment } from "../../model/assessment.ts";
import { limits } from "../../model/limits.ts";
import { awaitsSpans } from "../../model/trace.ts";
import { TAGS } from "../../model/trace-keys.ts";
import { loadFreshTrace } from "../../read/traces.ts";
import { endpoint } from "../endpoint.ts";
import { message, stringMap, time, traceId, traceLocation } from "../request.ts";
import { newAssessment, toNewAssessment } from "./assessment-request.ts";
import { traceInfoFor } from "./trace-info-shape.ts";

// MLflow's TypeScript SDK prints the seconds as any double, such as 1e-7 or 0.30000000000000004.
const duration = z
  .string()
  .regex(/^-?\d{1,12}(?:\.\d+)?(?:e-\d+)?s$/, "expected seconds, such as 1.5s")
  .transform((text) => Math.max(Math.floor(Number.parseFloat(text) * 1000 + 1e-4), 0));

const traceInfo = message({
  trace_id: traceId,
  trace_location: traceLocation,
  client_request_id: z.string().optional(),
  request_time: time.optional(),
  execution_duration: duration.optional(),
  state: z.enum(["STATE_UNSPECIFIED", "IN_PROGRESS", "OK", "ERROR"]).optional(),
  request_preview: z.string().optional(),
  response_preview: z.string().optional(),
  trace_metadata: stringMap.default({}),
  tags: stringMap.default({}),
  assessments: z.array(newAssessment).max(limits.batchItems).default([]),
});

export const startTraceEndpoint = endpoint("POST /api/3.0/mlflow/traces", ["ingest"], {
  body: message({ trace: message({ trace_info: traceInfo }) }),
  maxBodyBytes: limits.traceInfoBodyBytes,
  async handle({ access, storage, body }) {
    const info = body.trace.trace_info;
    const experimentId = access.reach(info.trace_location);
    const assessments = assessmentsOf(info, Date.now());
    access.checkMayAdd(assessments);
    const stored = await startTrace(storage, experimentId, info, assessments);
    const trace = stored ?? (await loadFreshTrace(storage, info.trace_id));

    const shape = traceInfoFor(access, trace);
    // MLflow's Python client uploads the spans itself unless this tag says that they are stored.
    // The client does not notice a failed OTLP request, so we leave the tag out until all spans are
    // here.
    if (awaitsSpans(trace)) shape.tags[TAGS.spansLocation] = undefined;
    return { trace: { trace_info: shape } };
  },
});

/**
 * Clients send these assessments without IDs, and may retry the call. We derive each ID from what
 * was sent, so that a retry does not store the assessment twice.
 */
function assessmentsOf(info: z.output<typeof traceInfo>, nowMs: number): NewAssessment[] {
  const { assessments, trace_id } = info;
  return assessments.map((assessment, index) => {
    const digest = createHash("sha256").update(JSON.stringify([trace_id, index, assessment]));
    const assessment_id = assessment.assessment_id || `a-${digest.digest("hex").slice(0, 32)}`;
    return toNewAssessment({ ...assessment, assessment_id }, trace_id, nowMs);
  });
}
