import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { bundle } from "../cli/project.ts";
import { startServer } from "../cli/server.ts";
import { freePort } from "./free-port.ts";
import { inspect, launch as launchPausing } from "./memory.ts";
import { Http } from "./subjects/http.ts";
import { searchBody, TRACES } from "./subjects/mlflow-api.ts";
import { withSubject } from "./subjects/subject.ts";
import { printTable } from "./table.ts";
import { AGENT, type Batch, batchesOf, ONE_TRACE } from "./workloads/index.ts";

const SENDERS = { ...AGENT, spansPerRequest: 104, warmUps: 0, requests: 800 };
const JUDGED = { ...ONE_TRACE, warmUps: 0, requests: 500 };
const RATIONALE = "x".repeat(200_000);
const SEARCH = searchBody({ max_results: 500 });

/**
 * The peak resident memory of the workerd that this process started. That includes the local D1,
 * which runs in the same workerd. It works only on Linux.
 */
function peakResidentMiB(): number {
  const pid = execFileSync("pgrep", ["-P", String(process.pid), "workerd"], { encoding: "utf8" });
  const status = readFileSync(`/proc/${pid.trim()}/status`, "utf8");
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1]) / 1024;
}

async function launch(dataDir: string, inspectorPort?: number) {
  const script = await bundle("bench/slow-d1-worker.ts");
  return startServer({ script, port: 0, dataDir, variables: {}, inspectorPort });
}

/** Sends all batches at once, each on its own connection, and returns how many were stored. */
async function sendAtOnce(url: string, batches: Batch[], d1DelayMs: number): Promise<number> {
  const http = new Http(url, false);
  const outcomes = await Promise.allSettled(
    batches.map(({ body, headers }) =>
      http.send("/v1/traces", body, { ...headers, "x-d1-delay": d1DelayMs }),
    ),
  );
  return outcomes.filter(({ status }) => status === "fulfilled").length;
}

async function manySenders(seed: number): Promise<(string | number)[]> {
  const batches = [...batchesOf(SENDERS, seed)];
  const [before, after, stored] = await withSubject(launch, async ({ url }) => {
    const idle = peakResidentMiB();
    const count = await sendAtOnce(url, batches, 0);
    return [idle, peakResidentMiB(), count] as const;
  });
  // D1 is slowed down here, so that the heap is measured while the Worker holds all that it admits.
  const inspectorPort = await freePort();
  const live = await withSubject(
    (folder) => launch(folder, inspectorPort),
    async ({ url }) => {
      const liveMiB = await inspect(inspectorPort);
      const sending = sendAtOnce(url, batches, 6000);
      await sleep(3000);
      return (await Promise.all([liveMiB(), sending]))[0];
    },
  );
  return [`800 requests of 250 KB at once, of which ${stored} are stored`, before, after, live];
}

/** Fills a data folder with traces that each have feedback with a long rationale. */
async function fill(folder: string, seed: number): Promise<{ stop(): Promise<void> }> {
  const server = await launch(folder);
  const http = new Http(server.url, true);
  for (const { body, headers, last } of batchesOf(JUDGED, seed)) {
    await http.send("/v1/traces", body, headers);
    const feedback = { trace_id: last.traceId, name: "judge", value: 1, rationale: RATIONALE };
    await http.send("/api/v1/feedback", feedback);
  }
  await server.stop();
  return { stop: async () => {} };
}

function heavyPage(seed: number): Promise<(string | number)[]> {
  // Each figure is taken on a new process, so that the memory used to fill the folder is not
  // counted.
  return withSubject(
    (folder) => fill(folder, seed),
    async (_filled, folder) => {
      const plain = await launch(folder);
      const before = peakResidentMiB();
      await new Http(plain.url, false).send(`${TRACES}/search`, SEARCH);
      const after = peakResidentMiB();
      await plain.stop();
      const pausing = await launchPausing(folder);
      const body = Buffer.from(JSON.stringify(SEARCH));
      const live = await pausing.peakOf(`${TRACES}/search`, { body, headers: {} });
      await pausing.stop();
      return ["A search for 500 traces with 200 KB of feedback each", before, after, live];
    },
  );
}

/** Measures the server's memory under many requests at once, and in one search for heavy traces. */
export async function crowds(seed: number): Promise<void> {
  const rows = [await manySenders(seed), await heavyPage(seed)];
  printTable(["MiB", "Resident before", "Resident at most", "Live heap"], rows);
}
