import type { StoredTrace } from "../../store/traces.ts";
import { namedCost } from "../../translate/cost.ts";
import { namedUsage } from "../../translate/usage.ts";
import { assessmentShape } from "./assessment-shape.ts";

/** MLflow's `TraceInfoV3`. What is undefined here is left out of the JSON. */
export function traceInfoShape(trace: StoredTrace): object {
  const id = `tr-${trace.traceId}`;
  const isIncomplete = trace.hasOrphans || trace.state === "IN_PROGRESS";
  const isArchived = trace.archivedRevision === trace.revision;
  return {
    trace_id: id,
    trace_location: {
      type: "MLFLOW_EXPERIMENT",
      mlflow_experiment: { experiment_id: String(trace.experimentId) },
    },
    request_time: new Date(trace.startMs).toISOString(),
    execution_duration: `${((trace.endMs - trace.startMs) / 1000).toFixed(3)}s`,
    state: trace.state,
    request_preview: trace.requestPreview ?? undefined,
    response_preview: trace.responsePreview ?? undefined,
    trace_metadata: {
      "mlflow.trace_schema.version": "3",
      "mlflow.trace.session": trace.session ?? undefined,
      "mlflow.trace.user": trace.user ?? undefined,
      "mlflow.trace.tokenUsage": totalsJson(namedUsage(trace), ["input_tokens", "output_tokens"]),
      "mlflow.trace.cost": totalsJson(namedCost(trace), ["input_cost", "output_cost"]),
      "spanloft.incomplete": isIncomplete ? "true" : undefined,
      "spanloft.unpricedCalls": unlessZero(trace.unpricedCalls),
      "spanloft.unattributedTokens": unlessZero(trace.unattributedTokens),
    },
    tags: {
      "mlflow.traceName": trace.name || undefined,
      ...trace.tags,
      // Last, so that nothing a sender wrote can stand in for them.
      "mlflow.artifactLocation": `mlflow-artifacts:/${trace.experimentId}/traces/${id}/artifacts`,
      "mlflow.trace.spansLocation": isArchived ? "ARCHIVE_REPO" : "TRACKING_STORE",
    },
    assessments: trace.assessments.length > 0 ? trace.assessments.map(assessmentShape) : undefined,
  };
}

/** MLflow's clients expect the `required` figures wherever there are any. */
function totalsJson(figures: [string, number][], required: string[]): string | undefined {
  if (figures.length === 0) return undefined;
  return JSON.stringify(Object.fromEntries([...required.map((name) => [name, 0]), ...figures]));
}

function unlessZero(count: number): string | undefined {
  return count === 0 ? undefined : String(count);
}
