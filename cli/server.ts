import { Miniflare, type MiniflareOptions } from "miniflare";
import type { Variables } from "../src/model/settings.ts";
import { eraseDeleted } from "./folder/erase.ts";
import { BUCKET_NAME, DATABASE_ID, type Layout, layoutOf } from "./folder/layout.ts";
import { lockFolder } from "./folder/lock.ts";
import { migrate } from "./migrate.ts";
import { rateLimiters, workerConfig } from "./project.ts";
import { note } from "./terminal.ts";
import "./workerd.ts";

interface ServerOptions {
  /** A bundled Worker. */
  script: string;
  /** Zero picks a free one. */
  port: number;
  dataDir: string;
  /** For a caller that has locked the folder already. The server closes it. */
  lock?: { close(): void };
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
  /** Ends workerd, erases deleted data from the folder, and unlocks it. */
  stop(): Promise<void>;
}

const HOST = "127.0.0.1";

const EMPTY_WORKER = {
  compatibilityDate: workerConfig.compatibility_date,
  compatibilityFlags: workerConfig.compatibility_flags,
  modules: true as const,
  script: "export default {}",
};

const d1Databases = { DB: DATABASE_ID };

/** Runs the Worker under workerd on loopback, with its database and bucket in `dataDir`. */
export async function startServer(options: ServerOptions): Promise<LocalServer> {
  const { dataDir, lock = lockFolder(dataDir) } = options;
  const layout = layoutOf(dataDir);
  let miniflare: Miniflare;
  try {
    // Before the port opens, so that a healthy server is a ready one.
    await prepareFolder(layout);
    miniflare = await startWorker(layout, options);
  } catch (error) {
    lock.close();
    throw error;
  }

  async function stop(): Promise<void> {
    try {
      await miniflare.dispose();
      eraseDeleted(layout);
    } finally {
      lock.close();
    }
  }
  let stopped: Promise<void> | undefined;
  return {
    url: (await miniflare.unsafeGetDirectURL()).origin,
    async fireSchedule() {
      const worker = (await miniflare.getWorker()) as unknown as {
        scheduled(): Promise<{ outcome: string }>;
      };
      return (await worker.scheduled()).outcome === "ok";
    },
    stop: () => (stopped ??= stop()),
  };
}

async function prepareFolder(layout: Layout): Promise<void> {
  const migrator = await start(layout, { ...EMPTY_WORKER, d1Databases });
  try {
    await migrate((await migrator.getD1Database("DB")) as unknown as D1Database);
  } finally {
    await migrator.dispose();
  }
  try {
    // The last stop may not have been a clean one.
    eraseDeleted(layout);
  } catch (error) {
    // A disk with no room for the rewrite must not keep the server from taking spans.
    note((error as Error).message);
  }
}

function startWorker(
  layout: Layout,
  { script, port, pagesDir, variables, inspectorPort }: ServerOptions,
): Promise<Miniflare> {
  const worker = {
    ...EMPTY_WORKER,
    // Miniflare's own port is a proxy, which costs a hop and gzips every answer over loopback.
    unsafeDirectSockets: [{ host: HOST, port }],
    modules: [{ type: "ESModule" as const, path: "worker.js", contents: script }],
    d1Databases,
    r2Buckets: { ARCHIVE: BUCKET_NAME },
    ratelimits: rateLimiters,
    serviceBindings: { ASSETS: "pages" },
    bindings: { ...variables, SPANLOFT_ON_LOOPBACK: true },
  };
  // On a Worker of their own, as Miniflare would put two more hops before every API call.
  const assets = pagesDir ? { directory: pagesDir } : undefined;
  const pages = { ...EMPTY_WORKER, name: "pages", assets };
  return start(layout, { inspectorPort, workers: [worker, pages] });
}

async function start(layout: Layout, options: MiniflareOptions): Promise<Miniflare> {
  const miniflare = new Miniflare({
    host: HOST,
    port: 0,
    // Otherwise Miniflare fetches a sample `request.cf` from Cloudflare.
    cf: false,
    d1Persist: layout.databaseDir,
    r2Persist: layout.archiveDir,
    ...options,
  });
  try {
    await miniflare.ready;
    return miniflare;
  } catch (error) {
    await miniflare.dispose();
    throw error;
  }
}
