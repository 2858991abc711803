import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { type Form, type IngestFigures, measureIngest } from "./ingest.ts";
import { checkStored, measureOperations } from "./operations.ts";
import { median, withSubject } from "./subject.ts";
import { AGENT, LONG_CHAT, type Workload } from "./workloads.ts";

const WORKERS = { Floor: "bench/floor-worker.ts", Spanloft: "bench/spanloft-worker.ts" };

interface Case {
  worker: keyof typeof WORKERS;
  workload: Workload;
  form: Form;
  rounds: IngestFigures[];
}

const { values } = parseArgs({
  options: { seed: { type: "string", default: "1" }, rounds: { type: "string", default: "3" } },
});
const seed = Number(values.seed);

const floor: Case = { worker: "Floor", workload: AGENT, form: "protobuf", rounds: [] };
const headline: Case = { ...floor, worker: "Spanloft", rounds: [] };
const cases: Case[] = [
  floor,
  headline,
  { ...headline, form: "gzipped protobuf", rounds: [] },
  { ...headline, form: "JSON", rounds: [] },
  { ...headline, workload: LONG_CHAT, rounds: [] },
];

function figure({ rounds }: Case, key: keyof IngestFigures): number {
  return median(rounds.map((round) => round[key]));
}

function printTable(header: string[], rows: string[][]): void {
  const lines = [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`);
  console.log(`${lines.join("\n")}\n`);
}

console.log(`${cpus().length} x ${cpus()[0]?.model}, Node.js ${process.version}, seed ${seed}\n`);

// The cases take turns, so that a slow spell of the machine falls on all of them.
for (let round = 0; round < Number(values.rounds); round++) {
  for (const { worker, workload, form, rounds } of cases) {
    await withSubject(WORKERS[worker], async (subject) => {
      const figures = await measureIngest(subject, workload, form, seed);
      if (worker === "Spanloft" && round === 0) await checkStored(subject, figures.spansSent);
      rounds.push(figures);
    });
  }
}

printTable(
  [
    "Worker",
    "512-span requests",
    "Bytes sent a span",
    "Spans/s",
    "D1 bytes a span",
    "Rows written a span",
  ],
  cases.map((each) => [
    each.worker,
    `${each.workload.name}, ${each.form}`,
    figure(each, "sentBytes").toFixed(0),
    figure(each, "spansPerSecond").toFixed(0),
    figure(each, "databaseBytes").toFixed(0),
    figure(each, "rowsWritten").toFixed(2),
  ]),
);
const ratio = figure(headline, "spansPerSecond") / figure(floor, "spansPerSecond");
console.log(`Spanloft ingests at ${ratio.toFixed(2)} of the floor's speed.\n`);

printTable(
  ["Operation", "Median ms", "D1 calls", "Rows read", "Rows written"],
  await withSubject(WORKERS.Spanloft, (subject) => measureOperations(subject, seed)),
);
