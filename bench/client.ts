import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { costOf } from "./metered.ts";
import { proseWriter, seededRandom } from "./prose.ts";
import { launchMlflow, mlflowPython } from "./subjects/mlflow.ts";
import { launchSpanloft } from "./subjects/spanloft.ts";
import { type Subject, withSubject } from "./subjects/subject.ts";
import { printTable } from "./table.ts";

/**
 * This is few enough to fit in the queue of MLflow's SDK, which drops the traces that do not fit.
 */
const TRACES = 100;
const SPANS = 8;

type Times = Record<string, number>;

async function measure(subject: Subject, folder: string, seed: number): Promise<Times> {
  const prose = proseWriter(seededRandom(seed));
  const texts = Array.from({ length: TRACES }, () =>
    Array.from({ length: SPANS }, () => prose(800)),
  );
  const path = join(folder, "texts.json");
  writeFileSync(path, JSON.stringify(texts));
  const python = mlflowPython();
  const times: Times = {};
  const run = async (step: string): Promise<Times> =>
    Object.assign(times, await python.run("sdk_client.py", subject.http.url, step, path));

  const logged = await costOf(subject.meter, () => run("log"));
  const spans = await subject.countSpans();
  if (spans !== TRACES * SPANS) throw new Error(`${TRACES * SPANS} spans logged, ${spans} stored.`);
  await run("read");
  if (logged) {
    const archived = await costOf(subject.meter, async () => subject.archive?.());
    const rows = (logged.rowsWritten + (archived?.rowsWritten ?? 0)) / spans;
    console.log(`From MLflow's SDK to the archive, D1 writes ${rows.toFixed(1)} rows a span.\n`);
  }
  return times;
}

/** Times MLflow's Python client, with its defaults, against both servers. */
export async function client(seed: number): Promise<void> {
  const own = await withSubject(launchSpanloft, (subject, folder) =>
    measure(subject, folder, seed),
  );
  const peer = await withSubject(launchMlflow, (subject, folder) => measure(subject, folder, seed));
  printTable(
    ["Through MLflow's Python client, ms", "Spanloft", "MLflow", "Times faster"],
    Object.entries(own).map(([name, ms]) => [name, ms, peer[name], (peer[name] as number) / ms]),
  );
}
