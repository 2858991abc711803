import { NO_COST, namedCost } from "../../model/cost.ts";
import type { Texts } from "../../model/text.ts";
import { isIncomplete, type StoredTrace, stateOf, tagsOf } from "../../model/trace.ts";
import { METADATA, STORAGE_TAGS } from "../../model/trace-keys.ts";
import { NO_USAGE, namedUsage } from "../../model/usage.ts";
import type { Value } from "../../otlp/value.ts";
import { printValue } from "../../otlp/value-json.ts";
import type { Unreadable } from "../../read/traces.ts";
import { assessmentShape } from "./assessment-shape.ts";

// store/query/trace-fields.ts gives the same values in SQL.

type Shape = { tags: Partial<Texts> } & Record<string, unknown>;

/** What a client needs to go on logging, for a key that may not read. */
export function whereaboutsShape(trace: StoredTrace): Shape {
  const tags = Object.entries(tagsOf(trace)).filter(([key]) => STORAGE_TAGS.has(key));
  return { ...identityOf(trace), tags: Object.fromEntries(tags) };
}

/** What an answer had to leave out. MLflow has no such field, and its clients pass it over. */
export function unreadableShape(traces: Unreadable[]): object[] | undefined {
  if (traces.length === 0) return undefined;
  return traces.map(({ traceId, reason }) => ({ trace_id: `tr-${traceId}`, reason }));
}

function identityOf({ traceId, experimentId }: StoredTrace): object {
  const mlflow_experiment = { experiment_id: String(experimentId) };
  return {
    trace_id: `tr-${traceId}`,
    trace_location: { type: "MLFLOW_EXPERIMENT", mlflow_experiment },
  };
}

/** MLflow's `TraceInfoV3`. What is undefined here is left out of the JSON. */
export function traceInfoShape(trace: StoredTrace): Shape {
  return {
    ...identityOf(trace),
    client_request_id: trace.clientRequestId ?? undefined,
    request_time: new Date(trace.startMs).toISOString(),
    execution_duration: `${(Math.max(trace.endMs - trace.startMs, 0) / 1000).toFixed(3)}s`,
    state: stateOf(trace, Date.now()),
    request_preview: trace.requestPreview ?? undefined,
    response_preview: trace.responsePreview ?? undefined,
    trace_metadata: metadataOf(trace),
    tags: tagsOf(trace),
    assessments: trace.assessments.length > 0 ? trace.assessments.map(assessmentShape) : undefined,
  };
}

function metadataOf(trace: StoredTrace): Partial<Texts> {
  // A client's own totals stand only where the spans give none.
  const usage = namedUsage(
    trace.totalTokens === null ? { ...NO_USAGE, ...trace.statedTotals } : trace,
  );
  const cost = namedCost(trace.totalCost === null ? { ...NO_COST, ...trace.statedTotals } : trace);
  return {
    ...trace.metadata,
    [METADATA.schemaVersion]: "3",
    [METADATA.session]: trace.session ?? undefined,
    [METADATA.user]: trace.user ?? undefined,
    [METADATA.usage]: totalsJson(usage, "tokens", BigInt),
    [METADATA.cost]: totalsJson(cost, "cost", Number),
    [METADATA.incomplete]: isIncomplete(trace) ? "true" : undefined,
    [METADATA.unpricedCalls]: unlessZero(trace.unpricedCalls),
    [METADATA.unattributedTokens]: unlessZero(trace.unattributedTokens),
  };
}

/** MLflow's clients expect an input and an output figure wherever there is any. */
function totalsJson(
  figures: [string, number][],
  unit: string,
  typed: (figure: number) => Value,
): string | undefined {
  if (figures.length === 0) return undefined;
  const all: [string, number][] = [[`input_${unit}`, 0], [`output_${unit}`, 0], ...figures];
  return printValue(new Map(all.map(([name, figure]) => [name, typed(figure)])));
}

function unlessZero(count: number): string | undefined {
  return count === 0 ? undefined : String(count);
}
