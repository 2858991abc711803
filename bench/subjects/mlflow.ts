import { join } from "node:path";
import { freePort } from "../free-port.ts";
import { countSpans, mlflowOperations } from "./mlflow-api.ts";
import { Python } from "./python.ts";
import type { Subject } from "./subject.ts";

export function mlflowPython(): Python {
  return new Python("python", "test/ci/requirements.txt");
}

export async function launchMlflow(folder: string, workers = 1): Promise<Subject> {
  const python = mlflowPython();
  const database = join(folder, "mlflow.db");
  const sqlite = python.sqlite(database);
  const port = await freePort();
  const options = {
    "--host": "127.0.0.1",
    "--port": String(port),
    "--workers": String(workers),
    "--backend-store-uri": `sqlite:///${database}`,
    "--artifacts-destination": join(folder, "artifacts"),
  };
  const { http, stop } = await python.serve(
    ["mlflow", "server", ...Object.entries(options).flat()],
    { port, healthPath: "/health" },
  );
  return {
    http,
    stop,
    takesJson: true,
    countSpans: () => countSpans(http),
    databaseBytes: sqlite.bytes,
    async operations(traceIds) {
      await sqlite.analyze();
      return mlflowOperations(http, traceIds);
    },
    archive: () => python.run("mlflow_archive.py", database, join(folder, "archive")),
  };
}
