import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { clientOf, freePort, scratchFolder, start } from "../support/launch.ts";

/** Starts the `mlflow` on PATH on loopback, on an empty SQLite database, until the test ends. */
export async function launchMlflow() {
  const folder = scratchFolder();
  const port = String(await freePort());
  const options = {
    "--host": "127.0.0.1",
    "--port": port,
    "--workers": "1",
    "--backend-store-uri": `sqlite:///${join(folder, "mlflow.db")}`,
    "--artifacts-destination": join(folder, "artifacts"),
  };
  const mlflow = start("mlflow", ["server", ...Object.entries(options).flat()], {
    MLFLOW_DISABLE_TELEMETRY: "true",
    DO_NOT_TRACK: "true",
    // It would fetch newer prices from the internet.
    MLFLOW_MODEL_CATALOG_URI: "",
    PYTHONPATH: join(import.meta.dirname, "without-litellm"),
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false",
  });
  onTestFinished(() => mlflow.stop());
  const url = `http://127.0.0.1:${port}`;
  await vi.waitFor(() => fetch(`${url}/health`), { timeout: 90_000, interval: 250 });
  return { ...clientOf(url), url };
}
