import { z } from "zod";
import { Fault } from "../../fault.ts";
import { refreshStale } from "../../ingest/totals.ts";
import { limits } from "../../limits.ts";
import { JsonWriter } from "../../otlp/json-writer.ts";
import { type OpenTrace, readTrace, readTraces } from "../../read/traces.ts";
import {
  type Cursor,
  listTraces,
  loadTraces,
  type StoredTrace,
  traceNotFound,
} from "../../store/traces.ts";
import { type AppContext, router } from "../context.ts";
import { parseTraceId, traceIdHex } from "../ids.ts";
import { bodyOf, experimentId, message, queryOf } from "../request.ts";
import { respondWith } from "../streaming.ts";
import { traceInfoShape } from "./trace-info-shape.ts";
import { printTrace } from "./trace-shape.ts";

const NEWEST_FIRST = /^\s*(?:(?:attributes?|trace)\.)?timestamp(?:_ms)?\s+desc\s*$/i;

const getRequest = message({ trace_id: z.string().min(1) });
const batchInfosRequest = message({ trace_ids: z.array(z.string()).default([]) });
const searchRequest = message({
  locations: z
    .array(message({ mlflow_experiment: message({ experiment_id: experimentId }) }))
    .min(1)
    .max(limits.experimentsInSearch),
  max_results: z.coerce.number().int().min(1).max(limits.pageSize).default(100),
  page_token: z.string().optional(),
  // Refused and not ignored, as an answer to another question would look right.
  filter: z.string().trim().max(0, "filters are not supported").optional(),
  order_by: z
    .array(z.string().regex(NEWEST_FIRST, "only 'timestamp DESC' is supported"))
    .optional(),
});

export const traceRoutes = router();

traceRoutes.get("/get", async (c) => {
  const trace = await readTrace(c.var.services, parseTraceId(queryOf(c, getRequest).trace_id));
  return respondWith(printTraces('{"trace":', [trace], "}"), "application/json");
});

traceRoutes.get("/batchGet", (c) => {
  const traces = readTraces(c.var.services, knownForms(c.req.queries("trace_ids") ?? []));
  return respondWith(printTraces('{"traces":[', traces, "]}"), "application/json");
});

traceRoutes.post("/batchGetInfos", async (c) => {
  const ids = knownForms((await bodyOf(c, batchInfosRequest)).trace_ids);
  return c.json({ trace_infos: await infosOf(c, await loadTraces(c.var.services.db, ids)) });
});

traceRoutes.post("/search", async (c) => {
  const { locations, max_results, page_token } = await bodyOf(c, searchRequest);
  const experimentIds = locations.map((location) => location.mlflow_experiment.experiment_id);
  const after = page_token ? parsePageToken(page_token) : undefined;
  // One more than the page tells whether there is a next.
  const found = await listTraces(c.var.services.db, experimentIds, max_results + 1, after);
  const page = found.slice(0, max_results);
  const last = found.length > max_results ? page.at(-1) : undefined;
  return c.json({ traces: await infosOf(c, page), next_page_token: last && pageToken(last) });
});

traceRoutes.get("/:traceId", async (c) => {
  const id = c.req.param("traceId");
  const [info] = await infosOf(c, await loadTraces(c.var.services.db, [parseTraceId(id)]));
  if (info === undefined) throw traceNotFound(id);
  return c.json({ trace: { trace_info: info } });
});

async function infosOf(c: AppContext, traces: StoredTrace[]): Promise<object[]> {
  await refreshStale(c.var.services.db, traces);
  return traces.map(traceInfoShape);
}

async function* printTraces(
  opening: string,
  traces: Iterable<OpenTrace> | AsyncIterable<OpenTrace>,
  closing: string,
): AsyncGenerator<Uint8Array> {
  const out = new JsonWriter().raw(opening);
  let separator = "";
  for await (const trace of traces) {
    yield* printTrace(out.raw(separator), trace);
    separator = ",";
  }
  yield* out.raw(closing).drain();
}

/** An ID of no known form names no trace, and is passed over like any other unknown one. */
function knownForms(ids: string[]): string[] {
  if (ids.length > limits.pageSize) {
    throw new Fault("invalid", `At most ${limits.pageSize} traces can be asked for at once.`);
  }
  return [...new Set(ids.flatMap((id) => traceIdHex(id) ?? []))];
}

function pageToken({ startMs, traceId }: Cursor): string {
  return Buffer.from(`${startMs}.${traceId}`).toString("base64url");
}

function parsePageToken(token: string): Cursor {
  const text = Buffer.from(token, "base64url").toString();
  const [, startMs, traceId] = /^(\d{1,15})\.([0-9a-f]{32})$/.exec(text) ?? [];
  if (traceId === undefined)
    throw new Fault("invalid", "page_token did not come from this server.");
  return { startMs: Number(startMs), traceId };
}
