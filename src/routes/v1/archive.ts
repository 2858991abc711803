import { z } from "zod";
import { purgeExperiment } from "../../archive/deletion.ts";
import { relocate } from "../../archive/relocate.ts";
import { restore } from "../../archive/restore/restore.ts";
import { readStatus } from "../../archive/status.ts";
import { sumOf } from "../../group.ts";
import { runArchivePass } from "../../services.ts";
import { archiveUrlOf, isArchiveUrl } from "../../settings.ts";
import { parseExperimentId } from "../ids.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const more = z.boolean().describe("Whether work is left for another call");
const passReport = z.object({
  packs: z.int(),
  traces: z.int(),
  spans: z.int(),
  bytes: z.int(),
  deleted: z.int().describe("Traces that had expired, or whose experiment is purged"),
  more,
});

const archiveUrl = z
  .string()
  .transform((url) => url.trim().replace(/\/+$/, ""))
  .refine(isArchiveUrl, "expected s3://bucket/prefix or r2://ARCHIVE");

const status = z.object({
  database: z.object({ bytes: z.int(), limit_bytes: z.int() }),
  backlog: z.object({
    traces: z.int().describe("With spans in the database"),
    due_traces: z.int().describe("Of those, the ones past their retention"),
    oldest_age_ms: z.int().nullable(),
    failed_traces: z.int(),
    unsaved_records: z.int().describe("Manifests and settings whose edits await the next pass"),
  }),
  archive: z.object({
    url: z.string(),
    bytes: z.int(),
    locations: z.array(z.object({ url: z.string(), bytes: z.int(), packs: z.int() })),
  }),
  last_pass: z
    .object({
      started_ms: z.int(),
      finished_ms: z.int().nullable(),
      report: passReport.nullable(),
      error: z.string().nullable(),
    })
    .nullable(),
  warnings: z.array(z.string()),
});

export const archiveEndpoints: Endpoint[] = [
  endpoint({
    method: "get",
    path: "/status",
    summary: "The database's size, the archive's backlog and the last pass",
    reply: status,
    async handle(c) {
      const { db } = c.var.services;
      const nowMs = Date.now();
      const { archives, lastPass, oldestMs, ...now } = await readStatus(
        c.var.services,
        c.env,
        nowMs,
      );
      return {
        database: { bytes: now.databaseBytes, limit_bytes: db.limitBytes },
        backlog: {
          traces: now.waiting,
          due_traces: now.due,
          oldest_age_ms: oldestMs === null ? null : Math.max(nowMs - oldestMs, 0),
          failed_traces: now.failed,
          unsaved_records: now.unsavedRecords,
        },
        archive: {
          url: archiveUrlOf(c.env) ?? "",
          bytes: sumOf(archives, ({ bytes }) => bytes),
          locations: archives,
        },
        last_pass: lastPass
          ? {
              started_ms: lastPass.startedMs,
              finished_ms: lastPass.outcome?.finishedMs ?? null,
              report: lastPass.outcome?.report ?? null,
              error: lastPass.error ?? null,
            }
          : null,
        warnings: now.warnings,
      };
    },
  }),
  endpoint({
    method: "post",
    path: "/archive/run",
    summary: "Run one archive pass, the same as the schedule's",
    reply: passReport,
    handle: (c) => runArchivePass(c.env),
  }),
  endpoint({
    method: "post",
    path: "/experiments/{experimentId}/purge",
    summary: "Destroy a deleted experiment now, for good. Call it until there is no more.",
    reply: z.object({ deleted: z.int().describe("Traces"), more }),
    handle: (c) =>
      purgeExperiment(
        c.var.services,
        parseExperimentId(c.req.param("experimentId") ?? "", "The experiment"),
      ),
  }),
  endpoint({
    method: "post",
    path: "/archive/restore",
    summary: "Rebuild the database from the archive. Call it until there is no more.",
    query: z.strictObject({ from: archiveUrl.optional().describe("An earlier archive") }),
    reply: z.object({
      experiments: z.int(),
      runs: z.int(),
      packs: z.int(),
      traces: z.int(),
      problems: z.array(z.string()).describe("What could not be read"),
      more,
    }),
    async handle({ var: { services } }, { query }) {
      const { from, stage, after, ...report } = await restore(
        services,
        query.from ?? services.archive.url,
      );
      return report;
    },
  }),
  endpoint({
    method: "post",
    path: "/archive/relocate",
    summary: "Say that an earlier archive's objects have been copied into the current one",
    body: z.strictObject({ from: archiveUrl }),
    reply: z.object({ objects: z.int() }),
    handle: async (c, { body }) => ({ objects: await relocate(c.var.services, body.from) }),
  }),
];
