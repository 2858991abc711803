import { createHash } from "node:crypto";
import { z } from "zod";
import { addAssessments, addStatedInfo } from "../../ingest/annotations.ts";
import { refreshStale } from "../../ingest/totals.ts";
import type { NewAssessment } from "../../model/assessment.ts";
import { costFromDollars } from "../../model/cost.ts";
import { limits } from "../../model/limits.ts";
import type { Texts } from "../../model/text.ts";
import { cut, entriesWithin } from "../../model/text.ts";
import type { StatedInfo } from "../../model/trace.ts";
import { awaitsSpans } from "../../model/trace.ts";
import { METADATA, STORAGE_TAGS, TAGS } from "../../model/trace-keys.ts";
import { USAGE_KEYS, USAGE_NAMES } from "../../model/usage.ts";
import { member, type Value } from "../../otlp/value.ts";
import { parseJson } from "../../otlp/value-json.ts";
import { loadFreshTrace } from "../../read/traces.ts";
import { explainRefusal } from "../../store/volume/annotations/add-assessments.ts";
import { combineReports } from "../../translate/usage.ts";
import { asAmount, asCount } from "../../translate/values.ts";
import { router } from "../context.ts";
import { bodyOf, experimentId, message, stringMap, time, traceId } from "../request.ts";
import { newAssessment, toNewAssessment } from "./assessment-request.ts";
import { traceInfoShape, whereaboutsShape } from "./trace-info-shape.ts";

// A client that this call refuses never sends its spans, so text that is too long is cut instead.

// JavaScript prints the seconds as any double, such as 1e-7 or 0.30000000000000004.
const duration = z
  .string()
  .regex(/^-?\d{1,12}(?:\.\d+)?(?:e-\d+)?s$/, "expected seconds, such as 1.5s")
  .transform((text) => Math.max(Math.floor(Number.parseFloat(text) * 1000 + 1e-4), 0));

const traceInfo = message({
  trace_id: traceId,
  trace_location: message({ mlflow_experiment: message({ experiment_id: experimentId }) }),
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
const request = message({ trace: message({ trace_info: traceInfo }) });

type TraceInfo = z.output<typeof traceInfo>;

/** These have columns of their own, or are derived. */
const NOT_STORED_AS_METADATA: ReadonlySet<string> = new Set(
  Object.values(METADATA).filter((key) => key !== METADATA.sourceRun && key !== METADATA.sizeStats),
);

export const startTraceRoutes = router();

startTraceRoutes.post("/", async (c) => {
  const { access, storage } = c.var;
  const info = (await bodyOf(c, request, limits.traceInfoBodyBytes)).trace.trace_info;
  const experimentId = access.reach(info.trace_location.mlflow_experiment.experiment_id);
  const assessments = assessmentsOf(info, Date.now());
  access.checkMayAdd(assessments);

  let trace = await addStatedInfo(storage, experimentId, statedInfoOf(info));
  if (assessments.length > 0) {
    const { refused } = await addAssessments(storage, assessments);
    // One that has been updated since is no reason to fail a retry.
    const refusal = refused.find(({ reason }) => reason !== "idTaken");
    if (refusal) throw explainRefusal(refusal);
    trace = await loadFreshTrace(storage, info.trace_id);
  }
  await refreshStale(storage, [trace]);

  const shape = access.has("read") ? traceInfoShape(trace) : whereaboutsShape(trace);
  // Python uploads the spans unless it is told that they are stored. It would not notice that an
  // OTLP request had failed, so it is told only once all are.
  if (awaitsSpans(trace)) shape.tags[TAGS.spansLocation] = undefined;
  return c.json({ trace: { trace_info: shape } });
});

function statedInfoOf(info: TraceInfo): StatedInfo {
  const { trace_metadata: metadata, tags, state, request_time: startMs } = info;
  const text = (value: string | undefined, max: number): string | null =>
    value ? cut(value, max) : null;
  const durationMs = info.execution_duration;
  return {
    traceId: info.trace_id,
    startMs: startMs || null,
    endMs: startMs && durationMs !== undefined ? startMs + durationMs : null,
    state: state === "OK" || state === "ERROR" ? state : null,
    name: text(tags[TAGS.name], limits.traceTagChars),
    requestPreview: text(info.request_preview, limits.previewChars),
    responsePreview: text(info.response_preview, limits.previewChars),
    session: text(metadata[METADATA.session], limits.keyChars),
    user: text(metadata[METADATA.user], limits.keyChars),
    clientRequestId: text(info.client_request_id, limits.nameChars),
    statedSpanCount: asCount(member(jsonIn(metadata, METADATA.sizeStats), "num_spans")) ?? null,
    statedTotals: totalsOf(metadata),
    statedTags: kept(tags, (key) => key !== TAGS.name && !STORAGE_TAGS.has(key)),
    metadata: {
      ...kept(metadata, (key) => !NOT_STORED_AS_METADATA.has(key)),
      // An import adds tags to a trace that no client finalized, and says so.
      ...(metadata[METADATA.finalized] !== "false" && { [METADATA.finalized]: "true" }),
    },
  };
}

function jsonIn(metadata: Texts, key: string): Value {
  return parseJson(metadata[key] ?? "null");
}

function totalsOf(metadata: Texts): StatedInfo["statedTotals"] {
  const counts = jsonIn(metadata, METADATA.usage);
  const report = USAGE_KEYS.map((key) => [key, asCount(member(counts, USAGE_NAMES[key]))]);
  const costs = jsonIn(metadata, METADATA.cost);
  const dollars = ["input", "output", "total"].map((key) => asAmount(member(costs, `${key}_cost`)));
  const totals = Object.entries({
    ...combineReports([Object.fromEntries(report)]),
    ...(dollars.some((amount) => amount !== undefined) && costFromDollars(...dollars)),
  }).filter(([, figure]) => figure !== null);
  return totals.length > 0 ? Object.fromEntries(totals) : null;
}

function kept(texts: Texts, isKept: (key: string) => boolean): Texts | null {
  const entries = Object.entries(texts)
    .filter(([key]) => isKept(key))
    .map(([key, value]): [string, string] => [
      cut(key, limits.keyChars),
      cut(value, limits.traceTagChars),
    ]);
  return entries.length > 0 ? entriesWithin(entries, limits.statedTextChars) : null;
}

/** Clients send no IDs, and do retry. An ID made from what was sent keeps a retry from doubling. */
function assessmentsOf({ assessments, trace_id }: TraceInfo, nowMs: number): NewAssessment[] {
  return assessments.map((assessment, index) => {
    const digest = createHash("sha256").update(JSON.stringify([trace_id, index, assessment]));
    const assessment_id = assessment.assessment_id || `a-${digest.digest("hex").slice(0, 32)}`;
    return toNewAssessment({ ...assessment, assessment_id }, trace_id, nowMs);
  });
}
