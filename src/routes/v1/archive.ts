import { z } from "zod";
import { purgeExperiment } from "../../archive/deletion.ts";
import { runPass } from "../../archive/pass.ts";
import { relocate } from "../../archive/relocate.ts";
import { deletionReport, passReport, restoreReport, statusReport } from "../../archive/reports.ts";
import { restore } from "../../archive/restore/restore.ts";
import { readStatus } from "../../archive/status.ts";
import { parseExperimentId } from "../../model/ids.ts";
import { isArchiveUrl } from "../../model/settings.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const archiveUrl = z
  .string()
  .transform((url) => url.trim().replace(/\/+$/, ""))
  .refine(isArchiveUrl, "expected s3://bucket/prefix or r2://ARCHIVE");

export const archiveEndpoints: Endpoint[] = [
  endpoint({
    method: "get",
    path: "/status",
    summary: "The database's size, the archive's backlog and the last pass",
    reply: statusReport,
    handle: (c) => readStatus(c.var.storage, c.env),
  }),
  endpoint({
    method: "post",
    path: "/archive/run",
    summary: "Run one archive pass, the same as the schedule's",
    reply: passReport,
    handle: (c) => runPass(c.env),
  }),
  endpoint({
    method: "post",
    path: "/experiments/{experimentId}/purge",
    summary: "Destroy a deleted experiment now, for good. Call it until there is no more.",
    reply: deletionReport,
    handle: (c) =>
      purgeExperiment(
        c.var.storage,
        parseExperimentId(c.req.param("experimentId") ?? "", "The experiment"),
      ),
  }),
  endpoint({
    method: "post",
    path: "/archive/restore",
    summary: "Rebuild the database from the archive. Call it until there is no more.",
    query: z.strictObject({ from: archiveUrl.optional().describe("An earlier archive") }),
    reply: restoreReport,
    handle: ({ var: { storage } }, { query }) =>
      restore(storage, query.from ?? storage.archive.url),
  }),
  endpoint({
    method: "post",
    path: "/archive/relocate",
    summary: "Say that an earlier archive's objects have been copied into the current one",
    body: z.strictObject({ from: archiveUrl }),
    reply: z.object({ objects: z.int() }),
    handle: async (c, { body }) => ({ objects: await relocate(c.var.storage, body.from) }),
  }),
];
