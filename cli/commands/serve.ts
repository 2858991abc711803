import { constants } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { checkSettings, VARIABLE_NAMES } from "../../src/model/settings.ts";
import { type Command, UsageError } from "../command.ts";
import { DEFAULT_PORT } from "../connection.ts";
import type { LocalServer } from "../server.ts";
import { note } from "../terminal.ts";
import { variablesFromEnvironment } from "../variables.ts";

/** More often than the deployed cron, as local writes cost nothing. */
const SCHEDULE_MS = 60_000;

export const serve: Command = {
  name: "serve",
  summary: "Run Spanloft on this machine",
  options: {
    port: { value: "N", help: `the port on 127.0.0.1 (default ${DEFAULT_PORT})` },
    data: { value: "DIR", help: "where the database and the archive are kept (default .spanloft)" },
  },
  notes: ["Settings come from the environment:", ...VARIABLE_NAMES].join("\n  "),

  async run(args, { isCheckout, load }) {
    const portText = args.text("port") ?? String(DEFAULT_PORT);
    const port = Number(portText);
    if (!/^\d+$/.test(portText) || port > 65535) {
      throw new UsageError("--port must be a number from 0 to 65535.");
    }
    // `npm start` changes to the project's folder, and notes where the user was.
    const usersDir = (isCheckout && args.text("data") && process.env.INIT_CWD) || "";
    const dataDir = resolve(usersDir, args.text("data") ?? ".spanloft");
    const variables = variablesFromEnvironment();
    checkSettings(variables);
    if (["start", "npx"].includes(process.env.npm_lifecycle_event ?? "")) stopWithParent();

    // First of all, since a clone builds the viewer into the folder.
    const lock = (await import("../folder/lock.ts")).lockFolder(dataDir);
    // Miniflare takes longer to load than most other commands take to run.
    const [built, { startServer }] = await Promise.all([load(dataDir), import("../server.ts")]);
    const server = await startServer({ ...built, port, dataDir, variables, lock });
    runUntilStopped(server);

    const { url } = server;
    const lines = welcome(url, dataDir, variables.SPANLOFT_ADMIN_KEY !== undefined);
    if (isCheckout) lines.push("", `Or try it with: npm run demo -- --url ${url}`);
    return { json: { url, data: dataDir }, lines };
  },
};

/** npm may be killed, and npx passes a signal to its shell, which dies without passing it on. */
function stopWithParent(): void {
  const parent = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(timer);
    process.kill(process.pid, "SIGTERM");
  }, 100).unref();
}

/** Keeps the schedule until a signal comes or workerd is gone, and then stops cleanly and exits. */
async function runUntilStopped(server: LocalServer): Promise<never> {
  const signalled = new Promise<number>((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      // Miniflare's own listeners would exit at once. Ours stay, since npm repeats a Ctrl-C.
      process.removeAllListeners(signal).on(signal, () => resolve(128 + constants.signals[signal]));
    }
  });
  try {
    process.exitCode = await Promise.race([signalled, keepSchedule(server)]).finally(server.stop);
  } catch (error) {
    note(`spanloft serve: ${(error as Error).message}`);
    process.exitCode = 1;
  }
  process.exit();
}

async function keepSchedule(server: LocalServer): Promise<never> {
  for (;;) {
    await sleep(SCHEDULE_MS);
    const succeeded = await server.fireSchedule().catch((error: Error) => {
      throw new Error(`The runtime has stopped: ${error.message}`);
    });
    if (succeeded) continue;
    note("The archive pass failed, and will be tried again in a minute. Nothing is lost.");
  }
}

function welcome(url: string, dataDir: string, needsKey: boolean): string[] {
  const keyHeader = "Authorization=Bearer%20$SPANLOFT_ADMIN_KEY";
  return [
    `Spanloft is listening on ${url}`,
    `Its data is in ${dataDir}`,
    "",
    `To see traces, open ${url}/ in a browser. To send them from MLflow:`,
    "",
    `  export MLFLOW_TRACKING_URI=${url}`,
    ...(needsKey ? ['  export MLFLOW_TRACKING_TOKEN="$SPANLOFT_ADMIN_KEY"'] : []),
    "",
    "From an OpenTelemetry SDK:",
    "",
    `  export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${url}/v1/traces`,
    "  export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
    ...(needsKey ? [`  export OTEL_EXPORTER_OTLP_TRACES_HEADERS="${keyHeader}"`] : []),
  ];
}
