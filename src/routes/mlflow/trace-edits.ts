import { z } from "zod";
import { deleteTraces } from "../../archive/deletion.ts";
import { addLabels } from "../../ingest/annotations.ts";
import { deleteTraceTag, linkToRun, setTraceTag } from "../../ingest/edits.ts";
import { Fault } from "../../model/fault.ts";
import { knownTraceIds, parseTraceId } from "../../model/ids.ts";
import { limits } from "../../model/limits.ts";
import { link } from "../../model/trace.ts";
import { endpoint, type Route } from "../endpoint.ts";
import { experimentId, integer, integerIn, message, shortText, traceId } from "../request.ts";
import { tagFields } from "./tags.ts";

const name = shortText.min(1);
const promptVersion = message({ name, version: name });

/** MLflow serves each of these endpoints under both versions of its API. */
function inBothVersions(method: "POST" | "PATCH" | "DELETE", path: string): Route[] {
  return [`${method} /api/2.0/mlflow/${path}`, `${method} /api/3.0/mlflow/${path}`];
}

export const traceEditEndpoints = [
  endpoint(inBothVersions("PATCH", "traces/:traceId/tags"), ["ingest"], {
    body: message(tagFields(limits.traceTagChars)),
    async handle({ storage, param, body }) {
      await setTraceTag(storage, { traceId: parseTraceId(param("traceId")), ...body });
    },
  }),
  endpoint(inBothVersions("DELETE", "traces/:traceId/tags"), ["edit"], {
    body: message({ key: z.string() }),
    async handle({ storage, param, body }) {
      await deleteTraceTag(storage, parseTraceId(param("traceId")), body.key);
    },
  }),
  endpoint(inBothVersions("POST", "traces/link-to-run"), ["ingest"], {
    body: message({ trace_ids: z.array(traceId).max(limits.batchItems).default([]), run_id: name }),
    handle: ({ storage, body }) => linkToRun(storage, body.trace_ids, body.run_id),
  }),
  endpoint(inBothVersions("POST", "traces/link-prompts"), ["ingest"], {
    body: message({
      trace_id: traceId,
      prompt_versions: z.array(promptVersion).max(limits.pageSize).default([]),
    }),
    async handle({ storage, body }) {
      const prompts = body.prompt_versions.map(({ name, version }) => `${name}/${version}`);
      const links = prompts.map((prompt) => link(body.trace_id, "prompt", prompt));
      await addLabels(storage, links);
    },
  }),
  endpoint(inBothVersions("POST", "traces/delete-traces"), ["admin"], {
    body: message({
      experiment_id: experimentId,
      request_ids: z.array(z.string()).max(limits.batchItems).default([]),
      max_timestamp_millis: integer.optional(),
      max_traces: integerIn(1).optional(),
    }),
    async handle({ access, storage, body }) {
      const experimentId = access.reach(body.experiment_id);
      const { request_ids, max_timestamp_millis: untilMs, max_traces } = body;
      const byId = request_ids.length > 0;
      if (byId === (untilMs !== undefined) || (byId && max_traces !== undefined)) {
        throw new Fault(
          "invalid",
          "Give request_ids, or else max_timestamp_millis and perhaps max_traces.",
        );
      }
      const which = untilMs === undefined ? { traceIds: knownTraceIds(request_ids) } : { untilMs };
      const { deleted, more } = await deleteTraces(storage, { experimentId, ...which }, max_traces);
      // One request can delete only so many traces. Clients retry a 503, and so finish the job.
      // With `max_traces` we report success instead, because a retry would delete more than was
      // asked.
      if (more && max_traces === undefined) {
        throw new Fault(
          "unavailable",
          `${deleted} traces are deleted and more remain. Send this again.`,
        );
      }
      return { traces_deleted: deleted };
    },
  }),
];
