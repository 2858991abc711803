import { z } from "zod";
import { limits } from "../../limits.ts";
import { JsonWriter } from "../../otlp/json-writer.ts";
import {
  loadFreshTrace,
  loadFreshTraces,
  type OpenTrace,
  readTrace,
  readTraces,
} from "../../read/traces.ts";
import { router } from "../context.ts";
import { knownTraceIds, parseTraceId, traceIdOf } from "../ids.ts";
import { bodyOf, message, queryOf } from "../request.ts";
import { respondWith } from "../streaming.ts";
import { traceInfoShape, whereaboutsShape } from "./trace-info-shape.ts";
import { printTrace } from "./trace-shape.ts";

const getRequest = message({
  trace_id: z.string().min(1),
  allow_partial: z.stringbool().default(false),
});
const batchRequest = message({
  trace_ids: z.array(z.string()).max(limits.pageSize).default([]).transform(knownTraceIds),
});

export const traceRoutes = router();

traceRoutes.get("/get", async (c) => {
  const { trace_id, allow_partial } = queryOf(c, getRequest);
  const trace = await readTrace(c.var.services, parseTraceId(trace_id), { waits: !allow_partial });
  return respondWith(c, printTraces('{"trace":', [trace], "}"), "application/json");
});

traceRoutes.get("/batchGet", (c) => {
  const { trace_ids } = queryOf(c, batchRequest, ["trace_ids"]);
  const traces = readTraces(c.var.services, trace_ids, { waits: true });
  return respondWith(c, printTraces('{"traces":[', traces, "]}"), "application/json");
});

traceRoutes.post("/batchGetInfos", async (c) => {
  const traces = await loadFreshTraces(
    c.var.services.db,
    (await bodyOf(c, batchRequest)).trace_ids,
  );
  return c.json({ trace_infos: traces.map(traceInfoShape) });
});

traceRoutes.get("/:traceId", async (c) => {
  const trace = await loadFreshTrace(c.var.services.db, traceIdOf(c));
  const shape = c.var.access.has("read") ? traceInfoShape : whereaboutsShape;
  return c.json({ trace: { trace_info: shape(trace) } });
});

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
