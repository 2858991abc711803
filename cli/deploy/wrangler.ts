import { type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { VARIABLE_NAMES } from "../../src/model/settings.ts";

const PACKAGE_FILE = createRequire(import.meta.url).resolve("wrangler/package.json");
const WRANGLER = join(dirname(PACKAGE_FILE), "bin/wrangler.js");

export const CONFIG_FILE = "wrangler.json";
/** Where wrangler reports what it deployed or why it failed, as lines of JSON. */
const REPORT_FILE = "report.jsonl";
/** Where wrangler remembers the account that it chose, for this run alone. */
export const ACCOUNT_FILE = "cache/wrangler-account.json";

const CAPTURED: StdioOptions = ["ignore", "pipe", "pipe"];

interface Report {
  type: string;
  version_id?: string;
  targets?: string[];
  /** Cloudflare's code for a failure. */
  code?: number;
}

/**
 * Runs the version of wrangler that Spanloft depends on, in a folder that holds its configuration.
 */
export class Wrangler {
  constructor(
    readonly folder: string,
    /** Whether a user is at a terminal to answer wrangler's questions. */
    readonly isAttended: boolean,
  ) {}

  /** Runs a wrangler command and returns what it printed. It has no terminal, so it asks nothing. */
  output(...args: string[]): Promise<string> {
    return this.run(args, CAPTURED);
  }

  /**
   * Runs a wrangler command where the user can see it. If nobody is there to answer, its output
   * goes to standard error, so that standard output holds only our own result.
   */
  async show(...args: string[]): Promise<void> {
    await this.run(args, this.isAttended ? "inherit" : ["ignore", process.stderr, process.stderr]);
  }

  /** Returns wrangler's credentials: a token, or else a global API key and its email address. */
  async credentials(): Promise<{ token?: string; key?: string; email?: string }> {
    // wrangler logs all that it prints, token included, so this log goes in our temporary folder.
    const variables = { WRANGLER_LOG_PATH: join(this.folder, "logs") };
    const printed = await this.run(["auth", "token", "--json"], CAPTURED, variables);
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

  private async run(args: string[], stdio: StdioOptions, variables = {}): Promise<string> {
    const withheld = [...VARIABLE_NAMES, "SPANLOFT_KEY"].map((name) => [name, undefined]);
    const env = {
      ...process.env,
      ...Object.fromEntries(withheld),
      // The first two would make wrangler deploy a different Worker from the one that we checked.
      // The third could silence the output that we parse.
      CLOUDFLARE_ENV: undefined,
      WRANGLER_CI_OVERRIDE_NAME: undefined,
      WRANGLER_LOG: undefined,
      WRANGLER_SEND_METRICS: "false",
      // Hiding the banner also stops wrangler from checking for updates.
      WRANGLER_HIDE_BANNER: "true",
      WRANGLER_CACHE_DIR: join(this.folder, dirname(ACCOUNT_FILE)),
      WRANGLER_OUTPUT_FILE_PATH: join(this.folder, REPORT_FILE),
      ...variables,
    };
    const commandLine = [WRANGLER, ...args, "--config", CONFIG_FILE];
    const child = spawn(process.execPath, commandLine, { cwd: this.folder, env, stdio });
    const [stdout, stderr, [code]] = await Promise.all([
      child.stdout ? text(child.stdout) : "",
      child.stderr ? text(child.stderr) : "",
      once(child, "close"),
    ]);
    if (code === 0) return stdout;
    const command = args.filter((arg) => !arg.startsWith("-")).join(" ");
    const detail = stripVTControlCharacters(stderr || stdout).trim();
    throw new Error(`wrangler ${command} failed.\n${detail}`.trim());
  }
}
