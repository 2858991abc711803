import { sendAll } from "./ingest.ts";
import { search } from "./subjects/mlflow-api.ts";
import { launchSpanloft } from "./subjects/spanloft.ts";
import { type Subject, withSubject } from "./subjects/subject.ts";
import { printTable } from "./table.ts";
import { median, timeMs } from "./timing.ts";
import { AGENT, batchesOf, CHATS, DOCUMENTS, RETRIEVAL, type Workload } from "./workloads/index.ts";

type Pair = [own: Subject, floor: Subject];

const WORKLOADS: Workload[] = [
  { ...AGENT, warmUps: 64, requests: 128 },
  { ...RETRIEVAL, warmUps: 32, requests: 96 },
  { ...CHATS, warmUps: 16, requests: 32 },
  { ...DOCUMENTS, warmUps: 8, requests: 32 },
];
const LISTS = { warmUps: 200, timed: 400 };

function withPair<T>(use: (pair: Pair) => Promise<T>): Promise<T> {
  return withSubject(launchSpanloft, (own) =>
    withSubject(
      (folder) => launchSpanloft(folder, "bench/floor-worker.ts"),
      (floor) => use([own, floor]),
    ),
  );
}

/** The two take turns, so that a slow spell of the machine affects both. */
async function timeIngest(pair: Pair, workload: Workload, seed: number): Promise<number[]> {
  const batches = [...batchesOf(workload, seed)];
  const totalMs = [0, 0];
  for (const [index, batch] of batches.entries()) {
    for (const [at, subject] of pair.entries()) {
      const ms = await timeMs(() => sendAll(subject, [batch]));
      if (index >= workload.warmUps) totalMs[at] = (totalMs[at] as number) + ms;
    }
  }
  return totalMs.map((ms) => (1000 * workload.requests * workload.spansPerRequest) / ms);
}

async function timeList([own, floor]: Pair, seed: number): Promise<number[]> {
  await sendAll(own, [...batchesOf(AGENT, seed)]);
  const list = search(own.http, "");
  const answer = await list.send(0);
  await floor.http.send("/keep-list", answer);
  // The two print some numbers differently, so only the lengths of their answers are compared.
  const share = (await floor.http.send("/list", {})).length / answer.length;
  if (Math.abs(share - 1) > 0.01) throw new Error(`The floor's list is ${share} times as long.`);
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < LISTS.warmUps + LISTS.timed; round++) {
    times[0].push(await timeMs(() => list.send(0)));
    times[1].push(await timeMs(() => floor.http.send("/list", {})));
  }
  return times.map((all) => median(all.slice(LISTS.warmUps)));
}

/** Compares Spanloft with floor-worker.ts, which only stores and fetches. */
export async function floor(seed: number): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const workload of WORKLOADS) {
    const [own = 0, most = 0] = await withPair((pair) => timeIngest(pair, workload, seed));
    rows.push([`${workload.name}, spans a second`, own, most, own / most]);
  }
  const [ownMs = 0, leastMs = 0] = await withPair((pair) => timeList(pair, seed));
  rows.push(["List 100 traces, median ms", ownMs, leastMs, leastMs / ownMs]);
  printTable(["", "Spanloft", "Floor", "Share of the floor's speed"], rows);
}
