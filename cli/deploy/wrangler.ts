import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { VARIABLE_NAMES } from "../../src/model/settings.ts";

const WRANGLER = join(
  dirname(createRequire(import.meta.url).resolve("wrangler/package.json")),
  "bin/wrangler.js",
);

export const CONFIG_FILE = "wrangler.json";
/** Where wrangler reports what it deployed or why it failed, as lines of JSON. */
const REPORT_FILE = "report.jsonl";
/** Where wrangler remembers the account that it chose, for this run alone. */
export const ACCOUNT_FILE = "cache/wrangler-account.json";

interface Report {
  type: string;
  version_id?: string;
  targets?: string[];
  /** Cloudflare's code for a failure. */
  code?: number;
}

/** The pinned wrangler, run in a folder that holds its configuration. */
export class Wrangler {
  constructor(
    readonly folder: string,
    /** Whether someone is there to answer its questions. */
    readonly isAttended: boolean,
  ) {}

  /** Gives what it printed. Without a terminal, it asks nothing. */
  output(...args: string[]): Promise<string> {
    return this.capture(args);
  }

  /** A token, or else a global key with its address. */
  async credentials(): Promise<{ token?: string; key?: string; email?: string }> {
    // wrangler copies what it prints to a log, so this log goes where it will be removed.
    const variables = { WRANGLER_LOG_PATH: join(this.folder, "logs") };
    const printed = await this.capture(["auth", "token", "--json"], variables);
    try {
      return JSON.parse(printed);
    } catch {
      // The parser's own message would quote the token.
      throw new Error("wrangler auth token printed something other than JSON.");
    }
  }

  lastReport(type: "deploy" | "command-failed"): Report | undefined {
    const path = join(this.folder, REPORT_FILE);
    const lines = existsSync(path) ? readFileSync(path, "utf8").trim().split("\n") : [];
    return lines.map((line): Report => JSON.parse(line)).findLast((each) => each.type === type);
  }

  private async capture(args: string[], variables = {}): Promise<string> {
    const child = spawn(process.execPath, this.commandLine(args), {
      ...this.place(variables),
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

  private place(variables = {}): { cwd: string; env: NodeJS.ProcessEnv } {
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
      WRANGLER_CACHE_DIR: join(this.folder, dirname(ACCOUNT_FILE)),
      WRANGLER_OUTPUT_FILE_PATH: join(this.folder, REPORT_FILE),
      ...variables,
    };
    return { cwd: this.folder, env };
  }
}

function failure(args: string[], detail: string): Error {
  const command = args.filter((arg) => !arg.startsWith("-")).join(" ");
  return new Error(`wrangler ${command} failed.\n${detail}`.trim());
}
