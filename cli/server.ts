import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Miniflare, type MiniflareOptions } from "miniflare";
import type { Variables } from "../src/settings.ts";
import { migrate } from "./migrate.ts";
import { rateLimiters, workerConfig } from "./project.ts";
import "./workerd.ts";

export interface ServerOptions {
  /** A bundled Worker. */
  script: string;
  /** Zero picks a free one. */
  port: number;
  dataDir: string;
  /** The built viewer. */
  pagesDir?: string;
  variables: Variables;
  /** Opens V8's inspector on loopback, by which the benchmark measures memory. */
  inspectorPort?: number;
}

export interface LocalServer {
  url: string;
  /** Runs the Worker's scheduled job once, as Cloudflare's cron would. False if it failed. */
  fireSchedule(): Promise<boolean>;
  stop(): Promise<void>;
}

/** Runs the Worker under workerd on loopback, with its database and bucket in `dataDir`. */
export async function startServer({
  script,
  port,
  dataDir,
  pagesDir,
  variables,
  inspectorPort,
}: ServerOptions): Promise<LocalServer> {
  // The folder will hold people's prompts.
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const host = "127.0.0.1";
  const shared = {
    host,
    port: 0,
    // Otherwise Miniflare fetches a sample `request.cf` from Cloudflare.
    cf: false,
    d1Persist: join(dataDir, "database"),
    r2Persist: join(dataDir, "archive"),
  };
  const empty = {
    compatibilityDate: workerConfig.compatibility_date,
    compatibilityFlags: workerConfig.compatibility_flags,
    modules: true as const,
    script: "export default {}",
  };
  const d1Databases = { DB: "spanloft" };

  // Before the port opens, so that a healthy server is a ready one.
  const migrator = await start({ ...shared, ...empty, d1Databases });
  try {
    await migrate((await migrator.getD1Database("DB")) as unknown as D1Database);
  } finally {
    await migrator.dispose();
  }

  const worker = {
    ...empty,
    // Miniflare's own port is a proxy, which costs a hop and gzips every answer over loopback.
    unsafeDirectSockets: [{ host, port }],
    modules: [{ type: "ESModule" as const, path: "worker.js", contents: script }],
    d1Databases,
    r2Buckets: { ARCHIVE: "spanloft-archive" },
    ratelimits: rateLimiters,
    serviceBindings: { ASSETS: "pages" },
    bindings: { ...variables, SPANLOFT_ON_LOOPBACK: true },
  };
  // On a Worker of their own, as Miniflare would put two more hops before every API call.
  const pages = { ...empty, name: "pages", assets: pagesDir ? { directory: pagesDir } : undefined };
  const miniflare = await start({ ...shared, inspectorPort, workers: [worker, pages] });
  return {
    url: (await miniflare.unsafeGetDirectURL()).origin,
    async fireSchedule() {
      const worker = (await miniflare.getWorker()) as unknown as {
        scheduled(): Promise<{ outcome: string }>;
      };
      return (await worker.scheduled()).outcome === "ok";
    },
    stop: () => miniflare.dispose(),
  };
}

async function start(options: MiniflareOptions): Promise<Miniflare> {
  const miniflare = new Miniflare(options);
  try {
    await miniflare.ready;
    return miniflare;
  } catch (error) {
    await miniflare.dispose();
    throw error;
  }
}
