import type { LinksReport, SumsReport, UsageReport } from "../../../src/read/reports.ts";
import { parseJson } from "../lib/json.ts";
import type { Assessment } from "./assessments.ts";
import { call, type Page, type Paged } from "./http.ts";
import { type Span, toSpan, type WireSpan } from "./spans.ts";

const TRACES = "/api/3.0/mlflow/traces";

type Texts = Record<string, string>;

interface WireInfo {
  trace_id: string;
  trace_location: { mlflow_experiment: { experiment_id: string } };
  request_time: string;
  execution_duration: string;
  state: string;
  request_preview?: string;
  response_preview?: string;
  trace_metadata: Texts;
  tags: Texts;
  assessments?: Assessment[];
}

interface WirePage extends Paged {
  traces: WireInfo[];
  unreadable?: { trace_id: string; reason: string }[];
}

export interface TraceInfo {
  id: string;
  experiment: string;
  name: string;
  state: string;
  startMs: number;
  durationMs: number;
  input?: string;
  output?: string;
  tokens?: number;
  cost?: number;
  unpricedCalls: number;
  callsWithoutUsage: number;
  /** The trace in which this one's call is counted. */
  duplicateOf?: string;
  session?: string;
  user?: string;
  runId?: string;
  isArchived: boolean;
  isIncomplete: boolean;
  tags: Texts;
  metadata: Texts;
  assessments: Assessment[];
  /** When its request was sent, by `performance.now()`. It knows of no write after that. */
  askedMs: number;
}

export interface Trace {
  info: TraceInfo;
  spans: Span[];
  usage: UsageReport;
  links: LinksReport;
}

export interface TraceQuery {
  experiment: string;
  filter: string;
  order?: string;
  limit?: number;
}

export async function searchTraces(
  { experiment, filter, order, limit = 100 }: TraceQuery,
  page_token?: string,
  signal?: AbortSignal,
): Promise<Page<TraceInfo>> {
  const locations = [{ mlflow_experiment: { experiment_id: experiment } }];
  const body = {
    locations,
    filter,
    order_by: order ? [order] : [],
    max_results: limit,
    page_token,
  };
  const toInfo = infoReader();
  const reply = await call<WirePage>(`${TRACES}/search`, { body, signal });
  const unreadable = reply.unreadable?.map(({ trace_id: id, reason }) => ({ id, reason }));
  return { items: reply.traces.map(toInfo), next: reply.next_page_token, unreadable };
}

export async function loadTraceInfo(id: string, signal?: AbortSignal): Promise<TraceInfo> {
  const toInfo = infoReader();
  const { trace } = await call<{ trace: { trace_info: WireInfo } }>(`${TRACES}/${id}`, { signal });
  return toInfo(trace.trace_info);
}

export async function loadSpans(
  id: string,
  signal: AbortSignal,
): Promise<Pick<Trace, "info" | "spans">> {
  type Reply = { trace: { trace_info: WireInfo; spans: WireSpan[] } };
  const toInfo = infoReader();
  const query = { trace_id: id, allow_partial: "true" };
  const { trace } = await call<Reply>(`${TRACES}/get`, { query, signal });
  return { info: toInfo(trace.trace_info), spans: trace.spans.map(toSpan) };
}

export async function loadTrace(id: string, signal: AbortSignal): Promise<Trace> {
  const [trace, usage, links] = await Promise.all([
    loadSpans(id, signal),
    call<UsageReport>(`/api/v1/traces/${id}/usage`, { signal }),
    call<LinksReport>(`/api/v1/traces/${id}/links`, { signal }),
  ]);
  return { ...trace, usage, links };
}

/** Call this before the request is sent, so that its infos know how old they may be. */
function infoReader(): (wire: WireInfo) => TraceInfo {
  const askedMs = performance.now();
  return (wire) => ({ ...readInfo(wire), askedMs });
}

function readInfo(wire: WireInfo): Omit<TraceInfo, "askedMs"> {
  const { tags, trace_metadata: metadata } = wire;
  const totals = (key: string) =>
    parseJson(metadata[key] ?? "{}") as (SumsReport["usage"] & SumsReport["cost"]) | undefined;
  return {
    id: wire.trace_id,
    experiment: wire.trace_location.mlflow_experiment.experiment_id,
    name: tags["mlflow.traceName"] || wire.trace_id,
    state: wire.state,
    startMs: Date.parse(wire.request_time),
    durationMs: Number.parseFloat(wire.execution_duration) * 1000,
    input: wire.request_preview,
    output: wire.response_preview,
    tokens: totals("mlflow.trace.tokenUsage")?.total_tokens,
    cost: totals("mlflow.trace.cost")?.total_cost,
    unpricedCalls: Number(metadata["spanloft.unpricedCalls"] ?? 0),
    callsWithoutUsage: Number(metadata["spanloft.callsWithoutUsage"] ?? 0),
    duplicateOf: metadata["spanloft.duplicateOf"],
    session: metadata["mlflow.trace.session"],
    user: metadata["mlflow.trace.user"],
    runId: metadata["mlflow.sourceRun"],
    isArchived: tags["mlflow.trace.spansLocation"] === "ARCHIVE_REPO",
    isIncomplete: "spanloft.incomplete" in metadata,
    tags,
    metadata,
    assessments: wire.assessments ?? [],
  };
}
