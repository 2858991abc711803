import type { Env } from "../src/model/settings.ts";
import { type Watcher, watchDatabases } from "./watch-d1.ts";

export interface Meter {
  rowsWritten: number;
  rowsRead: number;
  calls: number;
  puts: number;
  bucketBytes: number;
  databaseBytes: number;
  /** The longest round trip of a D1 call since the meter was last read. */
  longestCallMs: number;
}

type Fetch = (request: Request, env: Env, ctx: ExecutionContext) => Response | Promise<Response>;

/** Adds up what Cloudflare would bill a Worker, and serves the figures so far at `/meter`. */
export function metered(fetch: Fetch): ExportedHandler<Env> {
  const sums = { rowsWritten: 0, rowsRead: 0, calls: 0, puts: 0, bucketBytes: 0 };
  let longestCallMs = 0;
  return {
    async fetch(request, env, ctx) {
      if (request.url.endsWith("/meter")) {
        const databaseBytes = (await env.DB.prepare("SELECT 1").run()).meta.size_after;
        const meter: Meter = { ...sums, databaseBytes, longestCallMs };
        longestCallMs = 0;
        return Response.json(meter);
      }
      const count: Watcher = async (_queries, run) => {
        const start = performance.now();
        const results = await run();
        longestCallMs = Math.max(longestCallMs, performance.now() - start);
        sums.calls++;
        for (const { meta } of results) {
          sums.rowsWritten += meta.rows_written ?? 0;
          sums.rowsRead += meta.rows_read ?? 0;
        }
        return results;
      };
      const bucket = env.ARCHIVE as R2Bucket;
      const ARCHIVE = {
        get: bucket.get.bind(bucket),
        delete: bucket.delete.bind(bucket),
        put(key: string, bytes: Uint8Array, options?: R2PutOptions) {
          sums.puts++;
          sums.bucketBytes += bytes.length;
          return bucket.put(key, bytes, options);
        },
      } as R2Bucket;
      return fetch(request, { ...watchDatabases(env, count), ARCHIVE }, ctx);
    },
  };
}

/** Runs the work, and returns how much it added to the meter. Undefined if there is no meter. */
export async function costOf(
  meter: (() => Promise<Meter>) | undefined,
  work: () => Promise<unknown>,
): Promise<Meter | undefined> {
  const before = await meter?.();
  await work();
  const after = await meter?.();
  if (before === undefined || after === undefined) return undefined;
  const keys = Object.keys(after) as (keyof Meter)[];
  const added = Object.fromEntries(keys.map((key) => [key, after[key] - before[key]]));
  return { ...after, ...added, longestCallMs: after.longestCallMs };
}
