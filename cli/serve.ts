import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { adminKeyOf, checkSettings, VARIABLE_NAMES, type Variables } from "../src/settings.ts";
import { buildPages } from "../web/build.ts";
import { bundle } from "./project.ts";
import { type LocalServer, startServer } from "./server.ts";

export const SERVE_USAGE = `Usage: npm start -- [--port N] [--data DIR]

  --port N    the port on 127.0.0.1 (default 4318)
  --data DIR  where the database and the archive are kept (default .spanloft)

Settings come from the environment: ${VARIABLE_NAMES.join(", ")}.`;

/** More often than the deployed cron, as local writes cost nothing. */
const SCHEDULE_MS = 60_000;

export async function serve(args: string[]): Promise<void> {
  const { values } = parseArgs({
    args,
    options: { port: { type: "string", default: "4318" }, data: { type: "string" } },
  });
  const port = Number(values.port);
  if (!/^\d+$/.test(values.port) || port > 65535) {
    throw new Error("--port must be a number from 0 to 65535.");
  }
  // npm changes to the project's folder, and notes where the user was.
  const dataDir = values.data
    ? resolve(process.env.INIT_CWD ?? "", values.data)
    : resolve(".spanloft");
  const variables: Variables = Object.fromEntries(
    VARIABLE_NAMES.filter((name) => process.env[name]).map((name) => [name, process.env[name]]),
  );
  checkSettings(variables);
  if (process.env.npm_lifecycle_event === "start") exitWithParent();

  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const pagesDir = join(dataDir, ".viewer-build");
  const [script] = await Promise.all([bundle(), buildPages(pagesDir)]);
  const server = await startServer({ script, port, dataDir, pagesDir, variables });
  console.log(welcome(server.url, dataDir, adminKeyOf(variables) !== undefined));
  await keepSchedule(server);
}

/** npm passes a signal on to its shell, which dies without passing it on to us. */
function exitWithParent(): void {
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || process.exit(), 100).unref();
}

async function keepSchedule(server: LocalServer): Promise<never> {
  for (;;) {
    await sleep(SCHEDULE_MS);
    // This throws only if workerd is gone, which ends the command too.
    if (await server.fireSchedule()) continue;
    console.error("The archive pass failed, and will be tried again in a minute. Nothing is lost.");
  }
}

function welcome(url: string, dataDir: string, needsKey: boolean): string {
  const lines = [
    `Spanloft is listening on ${url}`,
    `Its data is in ${dataDir}`,
    "",
    "To send traces from an OpenTelemetry SDK:",
    "",
    `  export OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${url}/v1/traces`,
    "  export OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
  ];
  if (needsKey) {
    lines.push(
      '  export OTEL_EXPORTER_OTLP_TRACES_HEADERS="Authorization=Bearer%20$SPANLOFT_ADMIN_KEY"',
    );
  }
  return [...lines, "", `Or try it with: npm run demo -- --url ${url}`].join("\n");
}
