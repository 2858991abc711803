import { z } from "zod";
import { purgeExperiment } from "../../archive/deletion.ts";
import { runPass } from "../../archive/pass.ts";
import { relocate } from "../../archive/relocate.ts";
import { deletionReport, passReport, restoreReport, statusReport } from "../../archive/reports.ts";
import { restore } from "../../archive/restore/restore.ts";
import { readStatus } from "../../archive/status.ts";
import { parseExperimentId } from "../../model/ids.ts";
import { isArchiveUrl } from "../../model/settings.ts";
import { endpoint } from "../endpoint.ts";

const archiveUrl = z
  .string()
  .transform((url) => url.trim().replace(/\/+$/, ""))
  .refine(isArchiveUrl, "expected s3://bucket/prefix or r2://ARCHIVE");

export const archiveEndpoints = [
  endpoint("GET /api/v1/status", "serverAdmin", {
    summary: "The database's size, the archive's backlog and the last pass",
    reply: statusReport,
    handle: ({ c, storage }) => readStatus(storage, c.env),
  }),
  endpoint("POST /api/v1/archive/run", "serverAdmin", {
    summary: "Run one archive pass, the same as the schedule's",
    reply: passReport,
    handle: ({ c }) => runPass(c.env),
  }),
  endpoint("POST /api/v1/experiments/:experimentId/purge", "serverAdmin", {
    summary: "Destroy a deleted experiment now, for good. Call it until there is no more.",
    reply: deletionReport,
    handle: ({ storage, param }) =>
      purgeExperiment(storage, parseExperimentId(param("experimentId"), "The experiment")),
  }),
  endpoint("POST /api/v1/archive/restore", "serverAdmin", {
    summary: "Rebuild the database from the archive. Call it until there is no more.",
    query: z.strictObject({ from: archiveUrl.optional().describe("An earlier archive") }),
    reply: restoreReport,
    handle: ({ storage, query }) => restore(storage, query.from ?? storage.archive.url),
  }),
  endpoint("POST /api/v1/archive/relocate", "serverAdmin", {
    summary: "Say that an earlier archive's objects have been copied into the current one",
    body: z.strictObject({ from: archiveUrl }),
    reply: z.object({ objects: z.int() }),
    handle: async ({ storage, body }) => ({ objects: await relocate(storage, body.from) }),
  }),
];
