import { availableParallelism } from "node:os";
import { sumOf } from "../src/model/lists.ts";
import { sendAll } from "./ingest.ts";
import { launchMlflow } from "./subjects/mlflow.ts";
import { launchSpanloft } from "./subjects/spanloft.ts";
import { type Launcher, type Subject, withSubject } from "./subjects/subject.ts";
import { printTable, progress } from "./table.ts";
import { timeMs } from "./timing.ts";
import {
  AGENT,
  type Batch,
  batchesOf,
  CHATS,
  LARGE_TRACE,
  MIXED,
  RETRIEVAL,
  type Workload,
} from "./workloads/index.ts";

/** A server gets a workload's requests until they run out, or for this long. */
const WARM_UP_MS = 4000;
const TIMED_MS = 15_000;
const SUSTAINED = { warmUps: 64, requests: 256 };

const CASES: [workload: Workload, senders: number[]][] = [
  [{ ...AGENT, ...SUSTAINED }, [1, 4]],
  [{ ...RETRIEVAL, ...SUSTAINED }, [1, 4]],
  [{ ...MIXED, warmUps: 32, requests: 128 }, [1]],
  [{ ...CHATS, warmUps: 24, requests: 48 }, [1]],
  [
    {
      ...LARGE_TRACE,
      name: "One 30,000-span trace, sent whole",
      spansPerRequest: 30_000,
      warmUps: 1,
      requests: 5,
    },
    [1],
  ],
];

/** Each sender takes the next request as soon as it has its answer. Gives how many spans were sent. */
async function sendFor(
  subject: Subject,
  batches: Batch[],
  senders: number,
  forMs: number,
): Promise<number> {
  const endMs = performance.now() + forMs;
  let next = 0;
  async function send(): Promise<void> {
    while (next < batches.length && performance.now() < endMs) {
      await sendAll(subject, batches.slice(next, ++next));
    }
  }
  await Promise.all(Array.from({ length: senders }, send));
  return sumOf(batches.slice(0, next), ({ spanCount }) => spanCount);
}

function spansPerSecond(
  launch: Launcher,
  [warmUps, timed]: [Batch[], Batch[]],
  senders: number,
): Promise<number> {
  return withSubject(launch, async (subject) => {
    const before = await sendFor(subject, warmUps, senders, WARM_UP_MS);
    await subject.catchUp?.();
    let spans = 0;
    const ms = await timeMs(async () => {
      spans = await sendFor(subject, timed, senders, TIMED_MS);
    });
    const stored = await subject.countSpans();
    if (stored !== before + spans) throw new Error(`${before + spans} sent, ${stored} stored.`);
    return (spans / ms) * 1000;
  });
}

/** Times sustained ingest beside MLflow, which is the faster peer for all of these workloads. */
export async function sustained(seed: number): Promise<void> {
  const rows: (string | number)[][] = [];
  for (const [workload, senderCounts] of CASES) {
    const timed = [...batchesOf(workload, seed)];
    const batches: [Batch[], Batch[]] = [timed.splice(0, workload.warmUps), timed];
    for (const senders of senderCounts) {
      const workers = Math.min(senders, availableParallelism());
      const own = await spansPerSecond(launchSpanloft, batches, senders);
      const peer = await spansPerSecond((at) => launchMlflow(at, workers), batches, senders);
      progress(`${workload.name}, ${senders} at once`, own / peer, "times MLflow");
      rows.push([workload.name, senders, own, peer, own / peer]);
    }
  }
  printTable(["Spans a second", "Senders", "Spanloft", "MLflow", "Times MLflow"], rows);
}
