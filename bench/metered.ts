import type { Env } from "../src/settings.ts";
import { watchD1 } from "./watch-d1.ts";

export interface Meter {
  rowsWritten: number;
  rowsRead: number;
  calls: number;
  databaseBytes: number;
}

type Fetch = (request: Request, env: Env) => Response | Promise<Response>;

/** Adds up what D1 would bill a Worker, and serves the figures so far at `/meter`. */
export function metered(fetch: Fetch): ExportedHandler<Env> {
  const meter: Meter = { rowsWritten: 0, rowsRead: 0, calls: 0, databaseBytes: 0 };
  return {
    async fetch(request, env) {
      if (request.url.endsWith("/meter")) {
        meter.databaseBytes = (await env.DB.prepare("SELECT 1").run()).meta.size_after;
        return Response.json(meter);
      }
      const DB = watchD1(env.DB, async (_queries, run) => {
        const results = await run();
        meter.calls++;
        for (const { meta } of results) {
          meter.rowsWritten += meta.rows_written ?? 0;
          meter.rowsRead += meta.rows_read ?? 0;
        }
        return results;
      });
      return fetch(request, { ...env, DB });
    },
  };
}
