import { z } from "zod";
import { isUnreadable } from "../../model/fault.ts";
import { knownTraceIds, parseTraceId } from "../../model/ids.ts";
import { limits } from "../../model/limits.ts";
import type { StoredTrace } from "../../model/trace.ts";
import { JsonWriter } from "../../otlp/json-writer.ts";
import {
  beginReading,
  loadFreshTrace,
  type OpenTrace,
  readInfos,
  readTrace,
  readTraces,
  type Unreadable,
} from "../../read/traces.ts";
import type { Storage } from "../../store/storage.ts";
import type { AppContext } from "../context.ts";
import { endpoint } from "../endpoint.ts";
import { experimentId, message } from "../request.ts";
import { respondInChunks } from "../streaming.ts";
import { traceInfoFor, traceInfoShape, unreadableShape } from "./trace-info-shape.ts";
import { printTrace } from "./trace-shape.ts";

const TRACES = "/api/3.0/mlflow/traces";

const batchRequest = message({
  trace_ids: z.array(z.string()).max(limits.pageSize).default([]).transform(knownTraceIds),
  experiment_ids: z.array(experimentId).optional(),
});

type BatchRequest = z.output<typeof batchRequest>;

export const traceEndpoints = [
  endpoint(`GET ${TRACES}/get`, ["read"], {
    query: message({ trace_id: z.string().min(1), allow_partial: z.stringbool().default(false) }),
    async handle({ c, storage, query: { trace_id, allow_partial } }) {
      const trace = await readTrace(storage, parseTraceId(trace_id), { waits: !allow_partial });
      return respondInChunks(c, printOne(trace));
    },
  }),
  endpoint(`GET ${TRACES}/batchGet`, ["read"], {
    query: batchRequest,
    lists: ["trace_ids", "experiment_ids"],
    handle: ({ c, query }) => respondInChunks(c, printBatch(c, query)),
  }),
  // MLflow has only the GET. We add a POST, because a full batch of IDs is too long for a URL on
  // Cloudflare.
  endpoint(`POST ${TRACES}/batchGet`, ["read"], {
    body: batchRequest,
    handle: ({ c, body }) => respondInChunks(c, printBatch(c, body)),
  }),
  endpoint(`POST ${TRACES}/batchGetInfos`, ["read"], {
    body: batchRequest,
    handle: ({ c, storage, body }) => respondInChunks(c, printInfos(storage, body)),
  }),
  // This comes last, because its path also matches `get` and `batchGet`.
  endpoint(`GET ${TRACES}/:traceId`, ["ingest", "read"], {
    async handle({ access, storage, param }) {
      const trace = await loadFreshTrace(storage, parseTraceId(param("traceId")));
      return { trace: { trace_info: traceInfoFor(access, trace) } };
    },
  }),
];

function isWanted(trace: StoredTrace, { experiment_ids }: BatchRequest): boolean {
  return experiment_ids?.includes(trace.experimentId) ?? true;
}

async function* printOne(trace: OpenTrace): AsyncGenerator<Uint8Array> {
  const out = new JsonWriter().raw('{"trace":');
  yield* printTrace(out, trace);
  yield* out.raw("}").drain();
}

/**
 * A trace that cannot be read is listed under `unreadable`, so that the others are still served. A
 * request for just that trace fails instead, so that the answer is not taken for "not found". The
 * exception is MLflow's Python client. Its search fetches the results in batches that may hold a
 * single trace, and gives up altogether if one of them fails.
 */
async function* printBatch(c: AppContext, request: BatchRequest): AsyncGenerator<Uint8Array> {
  const isPython = c.req.header("user-agent")?.startsWith("mlflow-python-client/");
  const mustRead = request.trace_ids.length === 1 && !isPython;
  const out = new JsonWriter().raw('{"traces":[');
  const unreadable: Unreadable[] = [];
  let separator = "";
  for await (const found of readTraces(c.var.storage, request.trace_ids, { waits: true })) {
    if (!isWanted(found.trace, request)) continue;
    const trace = await beginReading(found).catch((error: unknown) => {
      if (mustRead || !isUnreadable(error)) throw error;
      unreadable.push({ traceId: found.trace.traceId, reason: error.message });
    });
    if (!trace) continue;
    yield* printTrace(out.raw(separator), trace);
    separator = ",";
  }
  out.raw("]");
  if (unreadable.length > 0)
    out.raw(`,"unreadable":${JSON.stringify(unreadableShape(unreadable))}`);
  yield* out.raw("}").drain();
}

/** Prints one trace at a time, because the assessments of a whole batch may not fit in memory. */
async function* printInfos(storage: Storage, request: BatchRequest): AsyncGenerator<Uint8Array> {
  const out = new JsonWriter().raw('{"trace_infos":[');
  let separator = "";
  for await (const trace of readInfos(storage, request.trace_ids)) {
    if (!isWanted(trace, request)) continue;
    out.raw(separator + JSON.stringify(traceInfoShape(trace)));
    if (out.isFull) yield* out.drain();
    separator = ",";
  }
  yield* out.raw("]}").drain();
}
