import { once } from "node:events";
import { createServer } from "node:http";
import { fetch as fetchUpgrade, type WebSocket } from "miniflare";
import { bundle } from "../cli/project.ts";
import { startServer } from "../cli/server.ts";
import { limits, MiB } from "../src/model/limits.ts";
import { freePort } from "./free-port.ts";
import { Http } from "./subjects/http.ts";
import { TRACES } from "./subjects/mlflow-api.ts";
import { withSubject } from "./subjects/subject.ts";
import { printTable, progress } from "./table.ts";
import { AGENT, type Batch, batchesOf, type Workload } from "./workloads/index.ts";
import { document, steps } from "./workloads/shapes.ts";

const ONE = { ...AGENT, warmUps: 0, requests: 1 };

/** Each of these workloads is one request that is just under a limit of the server's. */
const LARGEST: Workload[] = [
  { ...ONE, name: "Agent traces", spansPerRequest: 13_000 },
  { ...ONE, name: "Agent traces, gzipped", spansPerRequest: 13_000, form: "gzipped" },
  { ...ONE, name: "Agent traces, JSON", spansPerRequest: 5504, form: "JSON" },
  { ...ONE, name: "Tiny spans", shape: steps(16), spansPerRequest: limits.itemsInRequest },
  {
    ...ONE,
    name: "One span",
    shape: document(limits.protobufBodyBytes - 1000),
    spansPerRequest: 1,
  },
];

interface HeapUsage {
  usedSize: number;
  embedderHeapUsedSize: number;
  backingStorageSize: number;
}

/** Gives a function that reads the isolate's heap and buffers, in MiB, after a full collection. */
export async function inspect(port: number): Promise<() => Promise<number>> {
  const url = `http://127.0.0.1:${port}/core:user:`;
  const socket = (await fetchUpgrade(url, { headers: { upgrade: "websocket" } }))
    .webSocket as WebSocket;
  const waiting: ((result: unknown) => void)[] = [];
  socket.addEventListener("message", ({ data }) => {
    const { id, result } = JSON.parse(data as string);
    waiting[id]?.(result);
  });
  socket.accept();
  const call = (method: string): Promise<unknown> =>
    new Promise((resolve) =>
      socket.send(JSON.stringify({ id: waiting.push(resolve) - 1, method })),
    );
  return async () => {
    // Taking a heap snapshot is the only way to make workerd collect garbage.
    await call("HeapProfiler.takeHeapSnapshot");
    const usage = (await call("Runtime.getHeapUsage")) as HeapUsage;
    return (usage.usedSize + usage.embedderHeapUsedSize + usage.backingStorageSize) / MiB;
  };
}

export async function launch(dataDir: string) {
  const inspectorPort = await freePort();
  const script = await bundle("bench/pausing-worker.ts");
  const server = await startServer({ script, port: 0, dataDir, variables: {}, inspectorPort });
  const liveMiB = await inspect(inspectorPort);
  let peak = 0;
  const probePort = await freePort();
  const probe = createServer(async (_request, response) => {
    peak = Math.max(peak, await liveMiB());
    response.end();
  });
  await once(probe.listen(probePort, "127.0.0.1"), "listening");
  return {
    url: server.url,
    async peakOf(path: string, batch?: Pick<Batch, "body" | "headers">): Promise<number> {
      peak = 0;
      const headers = { ...batch?.headers, "x-probe": `http://127.0.0.1:${probePort}` };
      await new Http(server.url, false).send(path, batch?.body, headers);
      return peak;
    },
    async stop(): Promise<void> {
      await server.stop();
      probe.close();
    },
  };
}

/** Measures peak memory while each of the largest requests is ingested, and its last trace read. */
export async function memory(seed: number): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const workload of LARGEST) {
    const [batch] = [...batchesOf(workload, seed)] as [Batch];
    await withSubject(launch, async ({ peakOf }) => {
      const idle = await peakOf("/health");
      const ingest = await peakOf("/v1/traces", batch);
      const read = await peakOf(`${TRACES}/get?trace_id=${batch.last.traceId}`);
      progress(workload.name, ingest, "MiB");
      rows.push([workload.name, batch.body.length / MiB, idle, ingest, read]);
    });
  }
  printTable(["MiB", "Body", "Idle", "To ingest", "To read its last trace"], rows);
}
