import { z } from "zod";
import { runArchivePass } from "../../services.ts";
import { type Endpoint, endpoint } from "./endpoint.ts";

const passReport = z.object({
  packs: z.int(),
  traces: z.int(),
  spans: z.int(),
  bytes: z.int(),
  more: z.boolean().describe("Whether work is still due"),
});

export const archiveEndpoints: Endpoint[] = [
  endpoint({
    method: "post",
    path: "/archive/run",
    summary: "Run one archive pass, the same as the schedule's",
    reply: passReport,
    handle: (c) => runArchivePass(c.env),
  }),
];
