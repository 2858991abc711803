import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { VARIABLE_NAMES } from "../../src/settings.ts";

const WRANGLER = join(
  dirname(createRequire(import.meta.url).resolve("wrangler/package.json")),
  "bin/wrangler.js",
);

export const CONFIG_FILE = "wrangler.json";
/** Where wrangler reports what it deployed, as lines of JSON. */
export const REPORT_FILE = "report.jsonl";

/** The pinned wrangler, run in a folder that holds its configuration. */
export class Wrangler {
  constructor(
    readonly folder: string,
    /** Whether someone is there to answer its questions. */
    readonly isAttended: boolean,
  ) {}

  /** Gives what it printed. Without a terminal, it asks nothing. */
  async output(...args: string[]): Promise<string> {
    const child = spawn(process.execPath, this.commandLine(args), {
      ...this.place(),
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    if (code === 0) return stdout;
    throw failure(args, stripVTControlCharacters(stderr || stdout).trim());
  }

  /** Lets it talk to the user. Unattended, its output stays out of the command's result. */
  async show(...args: string[]): Promise<void> {
    const child = spawn(process.execPath, this.commandLine(args), {
      ...this.place(),
      stdio: this.isAttended ? "inherit" : ["ignore", process.stderr, process.stderr],
    });
    const [code] = await once(child, "close");
    if (code !== 0) throw failure(args, "");
  }

  private commandLine(args: string[]): string[] {
    return [WRANGLER, ...args, "--config", CONFIG_FILE];
  }

  private place(): { cwd: string; env: NodeJS.ProcessEnv } {
    const withheld = [...VARIABLE_NAMES, "SPANLOFT_KEY"].map((name) => [name, undefined]);
    const env = {
      ...process.env,
      ...Object.fromEntries(withheld),
      // These would make it deploy elsewhere than was checked, or print no answer.
      CLOUDFLARE_ENV: undefined,
      WRANGLER_CI_OVERRIDE_NAME: undefined,
      WRANGLER_LOG: undefined,
      WRANGLER_SEND_METRICS: "false",
      // With the banner goes its check for updates.
      WRANGLER_HIDE_BANNER: "true",
      // The chosen account is remembered there, for this run alone.
      WRANGLER_CACHE_DIR: join(this.folder, "cache"),
      WRANGLER_OUTPUT_FILE_PATH: join(this.folder, REPORT_FILE),
    };
    return { cwd: this.folder, env };
  }
}

function failure(args: string[], detail: string): Error {
  const command = args.filter((arg) => !arg.startsWith("-")).join(" ");
  return new Error(`wrangler ${command} failed.\n${detail}`.trim());
}
