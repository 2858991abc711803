import type { Assessment } from "../store/assessments.ts";
import type { Experiment } from "../store/experiments.ts";
import { namedCost } from "../translate/cost.ts";
import { namedUsage } from "../translate/usage.ts";
import type { PackEntry } from "./pack.ts";

// What OTLP cannot hold and a restore needs. Each name is spelled out here, apart from the schema
// and the API, because a released manifest must not change when they do.

export const FORMAT_VERSION = 1;

export function buildManifest(experiment: Experiment, entries: PackEntry[], nowMs: number): Buffer {
  const manifest = {
    version: FORMAT_VERSION,
    archived_ms: nowMs,
    experiment: {
      id: experiment.id,
      name: experiment.name,
      artifact_location: experiment.artifactLocation,
      created_ms: experiment.createdMs,
      tags: Object.fromEntries(experiment.tags.map(({ key, value }) => [key, value])),
    },
    traces: entries.map(traceEntry),
  };
  return Buffer.from(JSON.stringify(manifest));
}

function traceEntry({ trace, ranges, winners }: PackEntry): object {
  const priced = winners.filter((span) => span.totalCost !== null);
  return {
    trace_id: trace.traceId,
    ranges: ranges.map(({ offset, length }) => ({ offset, length })),
    span_count: winners.length,
    info: {
      name: trace.name,
      state: trace.state,
      start_ms: trace.startMs,
      end_ms: trace.endMs,
      received_ms: trace.receivedMs,
      session: trace.session,
      user: trace.user,
      tags: trace.tags,
      request_preview: trace.requestPreview,
      response_preview: trace.responsePreview,
      usage: Object.fromEntries(namedUsage(trace)),
      cost: Object.fromEntries(namedCost(trace)),
    },
    span_costs: Object.fromEntries(
      priced.map((span) => [span.spanId, Object.fromEntries(namedCost(span))]),
    ),
    assessments: trace.assessments.map(assessmentEntry),
  };
}

function assessmentEntry(assessment: Assessment): object {
  return {
    id: assessment.id,
    name: assessment.name,
    kind: assessment.kind,
    span_id: assessment.spanId,
    value_json: assessment.value,
    error: assessment.error,
    rationale: assessment.rationale,
    metadata: assessment.metadata,
    source_type: assessment.sourceType,
    source_id: assessment.sourceId,
    overrides: assessment.overrides,
    chain: assessment.chain,
    created_ms: assessment.createdMs,
    updated_ms: assessment.updatedMs,
  };
}
