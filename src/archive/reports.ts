import { z } from "zod";

// What the archive's endpoints answer. The server, the command and the viewer all take their types
// from here.

const more = z.boolean().describe("Whether work is left for another call");
export const passReport = z.object({
  packs: z.int(),
  traces: z.int(),
  spans: z.int(),
  bytes: z.int(),
  deleted: z.int().describe("Traces that had expired, or whose experiment is purged"),
  more,
});

export const statusReport = z.object({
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

export const restoreReport = z.object({
  experiments: z.int(),
  runs: z.int(),
  packs: z.int(),
  traces: z.int(),
  problems: z.array(z.string()).describe("What could not be read"),
  more,
});

export const deletionReport = z.object({ deleted: z.int().describe("Traces"), more });

export type PassReport = z.output<typeof passReport>;
export type Status = z.output<typeof statusReport>;
export type RestoreReport = z.output<typeof restoreReport>;
export type Deleted = z.output<typeof deletionReport>;
