import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ROOT } from "../../cli/project.ts";
import { Http } from "./http.ts";

/** The whole environment that a peer gets. These settings keep it from contacting the internet. */
const OFFLINE = {
  PATH: process.env.PATH,
  DO_NOT_TRACK: "true",
  MLFLOW_DISABLE_TELEMETRY: "true",
  MLFLOW_MODEL_CATALOG_URI: "",
  MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false",
  PYTHONPATH: join(ROOT, "test/ci/without-litellm"),
  PHOENIX_TELEMETRY_ENABLED: "false",
  PHOENIX_ALLOW_EXTERNAL_RESOURCES: "false",
  PHOENIX_DISABLE_AGENT_ASSISTANT: "true",
};

/**
 * A Python virtual environment under `.tools`. The constructor creates it and installs its
 * packages.
 */
export class Python {
  private readonly bin: string;

  constructor(name: string, requirements: string) {
    const folder = join(ROOT, ".tools", name);
    this.bin = join(folder, "bin");
    execFileSync("python3", ["-m", "venv", folder]);
    const quiet = ["--quiet", "--disable-pip-version-check"];
    execFileSync(join(this.bin, "pip"), ["install", ...quiet, "-r", join(ROOT, requirements)]);
  }

  /** Runs a script of `bench/python`, and gives the JSON that it prints. */
  async run<T>(script: string, ...args: string[]): Promise<T> {
    const path = join(ROOT, "bench/python", script);
    const { stdout } = await promisify(execFile)(join(this.bin, "python"), [path, ...args], {
      env: OFFLINE,
    });
    return JSON.parse(stdout);
  }

  sqlite(path: string): {
    value(sql: string): Promise<number>;
    bytes(): Promise<number>;
    analyze(): Promise<unknown>;
  } {
    const value = (sql: string): Promise<number> => this.run("sqlite_value.py", path, sql);
    return {
      value,
      // Count only the pages in use, as D1 does.
      bytes: () =>
        value(`SELECT (page_count - freelist_count) * page_size
          FROM pragma_page_count, pragma_freelist_count, pragma_page_size`),
      // Without statistics, SQLite picks plans that take MLflow minutes for a text search.
      analyze: () => value("ANALYZE"),
    };
  }

  /** Starts a server, and waits until it answers at `healthPath`. */
  async serve(
    [program, ...args]: [string, ...string[]],
    { port, healthPath, env }: { port: number; healthPath: string; env?: Record<string, string> },
  ): Promise<{ http: Http; stop(): Promise<void> }> {
    const child = spawn(join(this.bin, program), args, {
      env: { ...OFFLINE, PATH: `${this.bin}:${OFFLINE.PATH}`, ...env },
      stdio: "ignore",
      detached: true,
    });
    const exited = once(child, "exit");
    const kill = (): boolean => process.kill(-(child.pid as number), "SIGKILL");
    process.once("exit", kill);
    const url = `http://127.0.0.1:${port}`;
    while (!(await new Http(url, false).send(healthPath).catch(() => undefined))) {
      if (child.exitCode !== null) throw new Error(`${program} ended with ${child.exitCode}.`);
      await sleep(250);
    }
    async function stop(): Promise<void> {
      process.off("exit", kill);
      kill();
      await exited;
    }
    return { http: await Http.quickest(url, healthPath), stop };
  }
}
