import { z } from "zod";
import { deleteTraces } from "../../archive/deletion.ts";
import { addLabels } from "../../ingest/annotations.ts";
import { Fault } from "../../model/fault.ts";
import { knownTraceIds } from "../../model/ids.ts";
import { limits } from "../../model/limits.ts";
import { type Label, link, tagsOf, traceNotFound } from "../../model/trace.ts";
import { STORAGE_TAGS, TAGS } from "../../model/trace-keys.ts";
import { getRun } from "../../store/control/runs/runs.ts";
import { deleteEarlyLabel } from "../../store/volume/annotations/labels.ts";
import { retryArchival } from "../../store/volume/packs/backlog.ts";
import { loadTrace } from "../../store/volume/traces/load.ts";
import { type AppContext, router } from "../context.ts";
import { traceIdOf } from "../ids.ts";
import { bodyOf, experimentId, integer, integerIn, message, traceId } from "../request.ts";
import { tagFields } from "./tags.ts";

const name = z.string().min(1).max(limits.keyChars);

const setTagRequest = message(tagFields(limits.traceTagChars));
const deleteTagRequest = message({ key: z.string() });
const linkToRunRequest = message({
  trace_ids: z.array(traceId).max(limits.batchItems).default([]),
  run_id: name,
});
const linkPromptsRequest = message({
  trace_id: traceId,
  prompt_versions: z
    .array(message({ name, version: name }))
    .max(limits.pageSize)
    .default([]),
});
const deleteRequest = message({
  experiment_id: experimentId,
  request_ids: z.array(z.string()).max(limits.batchItems).default([]),
  max_timestamp_millis: integer.optional(),
  max_traces: integerIn(1).optional(),
});

export const traceEditRoutes = router();

traceEditRoutes.patch("/:traceId/tags", async (c) => {
  const { key, value } = await bodyOf(c, setTagRequest);
  const tag = tagOf(c, key, value);
  if (!STORAGE_TAGS.has(key)) await addLabels(c.var.storage, [tag]);
  return c.json({});
});

traceEditRoutes.delete("/:traceId/tags", async (c) => {
  const { storage } = c.var;
  const { key } = await bodyOf(c, deleteTagRequest);
  const tag = tagOf(c, key, null);
  const trace = await loadTrace(storage.volume, tag.traceId);
  if (trace === undefined) {
    if (await deleteEarlyLabel(storage.volume, tag)) return c.json({});
    throw traceNotFound(`tr-${tag.traceId}`);
  }
  if (!Object.hasOwn(tagsOf(trace), key)) {
    throw new Fault("notFound", `Trace tr-${tag.traceId} has no tag '${key}'.`);
  }
  if (key === TAGS.archivalFailure) await retryArchival(storage.volume, trace);
  else if (!STORAGE_TAGS.has(key)) await addLabels(storage, [tag]);
  return c.json({});
});

traceEditRoutes.post("/link-to-run", async (c) => {
  const { storage } = c.var;
  const { trace_ids, run_id } = await bodyOf(c, linkToRunRequest);
  await getRun(storage.control, run_id);
  const links = trace_ids.map((id) => link(id, "run", run_id));
  await addLabels(storage, links);
  return c.json({});
});

traceEditRoutes.post("/link-prompts", async (c) => {
  const { trace_id, prompt_versions } = await bodyOf(c, linkPromptsRequest);
  const links = prompt_versions.map((each) =>
    link(trace_id, "prompt", `${each.name}/${each.version}`),
  );
  await addLabels(c.var.storage, links);
  return c.json({});
});

traceEditRoutes.post("/delete-traces", async (c) => {
  const request = await bodyOf(c, deleteRequest);
  const experimentId = c.var.access.reach(request.experiment_id);
  const { max_timestamp_millis: untilMs, max_traces } = request;
  const byId = request.request_ids.length > 0;
  if (byId === (untilMs !== undefined) || (byId && max_traces !== undefined)) {
    throw new Fault(
      "invalid",
      "Give request_ids, or else max_timestamp_millis and perhaps max_traces.",
    );
  }
  const which =
    untilMs === undefined ? { traceIds: knownTraceIds(request.request_ids) } : { untilMs };
  const { deleted, more } = await deleteTraces(
    c.var.storage,
    { experimentId, ...which },
    max_traces,
  );
  // Clients retry this, and so finish the job. With max_traces, a retry would delete too many.
  if (more && max_traces === undefined) {
    throw new Fault(
      "unavailable",
      `${deleted} traces are deleted and more remain. Send this again.`,
    );
  }
  return c.json({ traces_deleted: deleted });
});

function tagOf(c: AppContext, key: string, value: string | null): Label {
  return { traceId: traceIdOf(c), kind: "tag", key, value };
}
