import { z } from "zod";
import type { Assessment, ChainedAssessment } from "../../model/assessment.ts";
import { COST_NAMES, type Cost, costFromDollars, NO_COST, namedCost } from "../../model/cost.ts";
import type { SpanRef } from "../../model/span.ts";
import type { ByteRange, StoredFile } from "../../model/stored-object.ts";
import type { Label, Outline, Statable, StatedInfo, StoredTrace } from "../../model/trace.ts";
import { STATED } from "../../model/trace.ts";
import { NO_USAGE, namedUsage, USAGE_KEYS, USAGE_NAMES, type Usage } from "../../model/usage.ts";
import { experimentEntry } from "./catalog.ts";
import { fileEntry, record, texts, toFileEntry } from "./common.ts";

const text = z.string().nullable();
const cost = z.partialRecord(z.enum(COST_NAMES), z.number());
const usage = z.partialRecord(z.enum(USAGE_NAMES), z.number());
const state = z.enum(["IN_PROGRESS", "OK", "ERROR"]);

const assessmentEntry = z.object({
  id: z.string(),
  name: z.string(),
  kind: z.enum(["feedback", "expectation", "issue"]),
  span_id: text,
  value_json: z.string(),
  error: texts.nullable(),
  rationale: text,
  metadata: texts,
  source_type: z.string(),
  source_id: text,
  overrides: text,
  chain: z.string(),
  created_ms: z.int(),
  updated_ms: z.int(),
});

/** What a client stated. The spans give the rest. */
const statedEntry = z.object({
  start_ms: z.int().nullable(),
  end_ms: z.int().nullable(),
  state: state.nullable(),
  name: text,
  request_preview: text,
  response_preview: text,
  session: text,
  user: text,
  client_request_id: text,
  span_count: z.int().nullable(),
  usage,
  cost,
  tags: texts.nullable(),
  metadata: texts,
});

const traceEntry = z.object({
  trace_id: z.string().regex(/^[0-9a-f]{32}$/),
  ranges: z.array(z.object({ offset: z.int().min(0), length: z.int().min(1) })),
  received_ms: z.int(),
  /**
   * The trace's edit count. Of two entries for a trace, the one with the higher count is the later.
   */
  edits: z.int(),
  /**
   * A summary of the trace. A restore derives it from the spans again, and uses this copy only if
   * the spans cannot be read.
   */
  info: z.object({
    name: z.string(),
    state,
    start_ms: z.int(),
    end_ms: z.int(),
    session: text,
    user: text,
    span_count: z.int(),
    usage,
    cost,
  }),
  span_costs: z.record(z.string(), cost),
  stated: statedEntry.optional(),
  labels: z.array(
    z.object({ kind: z.enum(["tag", "run", "prompt"]), key: z.string(), value: text }),
  ),
  assessments: z.array(assessmentEntry),
  files: z.array(fileEntry),
});

export const manifest = record.extend({
  /** The path of the pack that the ranges are in. */
  pack: z.string(),
  experiment: experimentEntry,
  traces: z.array(traceEntry),
});

export type Manifest = z.output<typeof manifest>;
export type TraceEntry = z.output<typeof traceEntry>;

/** A trace's share of one pack. */
export interface Packed {
  trace: StoredTrace;
  ranges: ByteRange[];
  winners: SpanRef[];
}

export function toTraceEntry(
  { trace, ranges, winners }: Packed,
  files: StoredFile[],
  archiveUrl: string,
): TraceEntry {
  const priced = winners.filter((span) => span.totalCost !== null);
  return {
    trace_id: trace.traceId,
    ranges: ranges.map(({ offset, length }) => ({ offset, length })),
    received_ms: trace.receivedMs,
    edits: trace.edits,
    info: {
      name: trace.name,
      state: trace.state,
      start_ms: trace.startMs,
      end_ms: trace.endMs,
      session: trace.session,
      user: trace.user,
      span_count: trace.spanCount,
      usage: Object.fromEntries(namedUsage(trace)),
      cost: Object.fromEntries(namedCost(trace)),
    },
    span_costs: Object.fromEntries(
      priced.map((span) => [span.spanId, Object.fromEntries(namedCost(span))]),
    ),
    stated: toStatedEntry(trace),
    labels: trace.labels.map(({ kind, key, value }) => ({ kind, key, value })),
    assessments: trace.assessments.map(toAssessmentEntry),
    files: files.map((file) => toFileEntry(file, archiveUrl)),
  };
}

function toStatedEntry(trace: StoredTrace): TraceEntry["stated"] {
  if (trace.metadata === null) return undefined;
  const stated = <K extends keyof Statable>(key: K): StoredTrace[K] | null =>
    trace.stated & STATED[key] ? trace[key] : null;
  const totals = { ...NO_USAGE, ...NO_COST, ...trace.statedTotals };
  return {
    start_ms: stated("startMs"),
    end_ms: stated("endMs"),
    state: stated("state"),
    name: stated("name"),
    request_preview: stated("requestPreview"),
    response_preview: stated("responsePreview"),
    session: stated("session"),
    user: stated("user"),
    client_request_id: trace.clientRequestId,
    span_count: trace.statedSpanCount,
    usage: Object.fromEntries(namedUsage(totals)),
    cost: Object.fromEntries(namedCost(totals)),
    tags: trace.statedTags,
    metadata: trace.metadata,
  };
}

export function statedInfoIn({ trace_id, stated }: TraceEntry): StatedInfo | undefined {
  if (stated === undefined) return undefined;
  const totals = Object.entries(totalsIn(stated));
  return {
    traceId: trace_id,
    startMs: stated.start_ms,
    endMs: stated.end_ms,
    state: stated.state,
    name: stated.name,
    requestPreview: stated.request_preview,
    responsePreview: stated.response_preview,
    session: stated.session,
    user: stated.user,
    clientRequestId: stated.client_request_id,
    statedSpanCount: stated.span_count,
    statedTotals: Object.fromEntries(totals.filter(([, figure]) => figure !== null)),
    statedTags: stated.tags,
    metadata: stated.metadata,
  };
}

export function outlineIn({ trace_id, info }: TraceEntry): Outline {
  return {
    ...info,
    ...totalsIn(info),
    traceId: trace_id,
    startMs: info.start_ms,
    endMs: info.end_ms,
  };
}

function totalsIn(entry: Pick<TraceEntry["info"], "usage" | "cost">): Usage & Cost {
  const tokens = USAGE_KEYS.map((key) => [key, entry.usage[USAGE_NAMES[key]] ?? null]);
  return { ...Object.fromEntries(tokens), ...fromCostEntry(entry.cost) };
}

export function fromCostEntry(entry: z.output<typeof cost> | undefined): Cost {
  if (entry?.total_cost === undefined) return NO_COST;
  return costFromDollars(entry.input_cost, entry.output_cost, entry.total_cost);
}

export function labelsIn({ trace_id, labels }: TraceEntry): Label[] {
  return labels.map((label) => ({ traceId: trace_id, ...label }));
}

function toAssessmentEntry(assessment: Assessment): z.output<typeof assessmentEntry> {
  const { id, name, kind, rationale, metadata, overrides, chain } = assessment;
  return {
    id,
    name,
    kind,
    span_id: assessment.spanId,
    value_json: assessment.value,
    error: assessment.error as Record<string, string> | null,
    rationale,
    metadata,
    source_type: assessment.sourceType,
    source_id: assessment.sourceId,
    overrides,
    chain,
    created_ms: assessment.createdMs,
    updated_ms: assessment.updatedMs,
  };
}

export function assessmentsIn({ trace_id, assessments }: TraceEntry): ChainedAssessment[] {
  return assessments.map((entry) => ({
    ...entry,
    traceId: trace_id,
    spanId: entry.span_id,
    value: entry.value_json,
    sourceType: entry.source_type,
    sourceId: entry.source_id,
    createdMs: entry.created_ms,
    updatedMs: entry.updated_ms,
  }));
}
