import { sendAll } from "./ingest.ts";
import { launchSpanloft } from "./subjects/spanloft.ts";
import { withSubject } from "./subjects/subject.ts";
import { printTable } from "./table.ts";
import { median, timeMs } from "./timing.ts";
import { AGENT, batchesOf } from "./workloads/index.ts";

const ROUNDS = 5;

/**
 * Compares Spanloft's ingest rate with that of floor-worker.ts, which does the least work possible.
 */
export async function floor(seed: number): Promise<void> {
  const timed = [...batchesOf(AGENT, seed)];
  const warmUps = timed.splice(0, AGENT.warmUps);
  const spansPerSecond = (entry: string): Promise<number> =>
    withSubject(
      (folder) => launchSpanloft(folder, entry),
      async (subject) => {
        await sendAll(subject, warmUps);
        const ms = await timeMs(() => sendAll(subject, timed));
        return (1000 * AGENT.requests * AGENT.spansPerRequest) / ms;
      },
    );
  const own: number[] = [];
  const least: number[] = [];
  // The two take turns, so that a slow spell of the machine affects both.
  for (let round = 0; round < ROUNDS; round++) {
    own.push(await spansPerSecond("bench/spanloft-worker.ts"));
    least.push(await spansPerSecond("bench/floor-worker.ts"));
  }
  printTable(
    ["Spans a second", "Spanloft", "Floor", "Share of the floor"],
    [[AGENT.name, median(own), median(least), median(own) / median(least)]],
  );
}
