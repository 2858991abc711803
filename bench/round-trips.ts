import { DAY_MS } from "../src/model/time.ts";
import { launchChromium } from "./chromium.ts";
import { sendAll } from "./ingest.ts";
import { addDataset, addPrompt, mergeRecords, PROMPT } from "./subjects/loop-api.ts";
import { TRACES } from "./subjects/mlflow-api.ts";
import type { Metered } from "./subjects/spanloft.ts";
import { withSubject } from "./subjects/subject.ts";
import { printTable } from "./table.ts";
import { countTrips, launchViewer } from "./viewer.ts";
import { AGENT, batchesOf } from "./workloads/index.ts";

/** Stores something of each kind, and gives the addresses of the viewer's pages by their names. */
async function fill(subject: Metered, seed: number): Promise<Record<string, string>> {
  const { http } = subject;
  const batches = [...batchesOf(AGENT, seed, [Date.now() - DAY_MS, Date.now()])];
  await sendAll(subject, batches);
  const trace = `tr-${batches[0]?.last.traceId}`;
  const { run } = await http.json<{ run: { info: { run_id: string } } }>(
    "/api/2.0/mlflow/runs/create",
    { experiment_id: "0" },
  );
  const { run_id } = run.info;
  await http.send(`${TRACES}/link-to-run`, { run_id, trace_ids: [trace] });
  const { sessions } = await http.json<{ sessions: { session_id: string }[] }>("/api/v1/sessions");
  const dataset = await addDataset(http);
  await mergeRecords(http, dataset, 0, 10);
  await addPrompt(http);
  await subject.catchUp();
  return {
    Traces: "/traces",
    "A trace": `/traces/${trace}`,
    Sessions: "/sessions",
    "A session": `/sessions?session=${sessions[0]?.session_id}`,
    "Overview of 30 days": "/overview?range=30d",
    Runs: "/runs",
    "A run": `/runs/${run_id}`,
    Datasets: "/datasets",
    "A dataset": `/datasets/${dataset}`,
    Prompts: "/prompts",
    "A prompt": `/prompts?prompt=${PROMPT}`,
    Versions: "/versions",
    Status: "/status",
  };
}

/** Counts the D1 calls that each page makes one after another, when it is opened by its address. */
export async function roundTrips(seed: number): Promise<void> {
  const rows = await withSubject(launchViewer, async (subject) => {
    const { http } = subject;
    const pages = await fill(subject, seed);
    const { key } = await http.json<{ key: string }>("/api/v1/keys", {
      name: "reader",
      scopes: ["read"],
    });
    const browser = await launchChromium();
    try {
      const figures: (string | number)[][] = [];
      for (const [name, path] of Object.entries(pages)) {
        const withKey = await countTrips(browser, http, path, { authorization: `Bearer ${key}` });
        figures.push([name, await countTrips(browser, http, path), withKey]);
      }
      return figures;
    } finally {
      await browser.close();
    }
  });
  printTable(["D1 calls one after another", "With the admin key", "With another key"], rows);
}
