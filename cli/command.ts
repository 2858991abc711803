import { parseArgs } from "node:util";

/**
 * Supplies the Worker and the viewer. A checkout builds them from source (main.ts), and the
 * installed package reads them from its `dist` folder (bin.ts).
 */
export interface Product {
  isCheckout: boolean;
  /** Returns the bundled Worker and the viewer's folder. It may build the viewer in `workDir`. */
  load(workDir: string): Promise<{ script: string; pagesDir: string }>;
}

export interface Option {
  /** The name of the option's value in the help, such as `DIR`. An option without one is a flag. */
  value?: string;
  repeats?: boolean;
  help: string;
}

/** What a command prints when it ends: `json` with `--json`, and `lines` without. */
export interface Outcome {
  json: object;
  lines: string[];
  /** Things that were left undone or need attention. If there are any, the exit code is 3. */
  problems?: string[];
}

export interface Command {
  /** The name is one word, such as `serve`, or a group and a verb, such as `keys list`. */
  name: string;
  summary: string;
  /** The names of the positional arguments. If the last ends in `...`, it takes one or more. */
  operands?: string[];
  options?: Record<string, Option>;
  notes?: string;
  run(args: Arguments, product: Product): Promise<Outcome>;
}

export class UsageError extends Error {}

export const COMMON_OPTIONS: Record<string, Option> = {
  json: { help: "print the result as JSON" },
  help: { help: "show this help" },
};

export class Arguments {
  readonly operands: string[];
  private readonly values: Record<string, unknown>;

  constructor(command: Command, args: string[]) {
    // Every option with a value is parsed as a list, so that `check` can refuse one that is given
    // twice. `parseArgs` would otherwise keep the last value and silently drop the first.
    const options = Object.fromEntries(
      Object.entries({ ...command.options, ...COMMON_OPTIONS }).map(([name, { value }]) => [
        name,
        value ? { type: "string" as const, multiple: true } : { type: "boolean" as const },
      ]),
    );
    try {
      const parsed = parseArgs({ args, options, allowPositionals: true });
      this.operands = parsed.positionals;
      this.values = parsed.values;
    } catch (error) {
      throw new UsageError((error as Error).message.replace(/ To specify a positional.*/s, ""));
    }
    this.check(command);
  }

  flag(name: string): boolean {
    return this.values[name] === true;
  }

  list(name: string): string[] {
    return (this.values[name] as string[] | undefined) ?? [];
  }

  text(name: string): string | undefined {
    return this.list(name)[0];
  }

  required(name: string): string {
    const text = this.text(name);
    if (text === undefined) throw new UsageError(`--${name} is required.`);
    return text;
  }

  /** The only operand, of a command that takes one. */
  get operand(): string {
    return this.operands[0] as string;
  }

  private check({ operands = [], options = {} }: Command): void {
    const missing = operands[this.operands.length];
    if (missing) throw new UsageError(`${missing.replace("...", "")} is missing.`);
    if (this.operands.length > operands.length && !operands.at(-1)?.endsWith("...")) {
      throw new UsageError(`'${this.operands[operands.length]}' was not expected.`);
    }
    for (const [name, { value, repeats }] of Object.entries(options)) {
      if (!value) continue;
      // With an unset shell variable, `--experiment "$NAME"` is empty. Treating that as absent
      // would make a key or an export cover every experiment.
      if (this.list(name).includes("")) throw new UsageError(`--${name} must not be empty.`);
      if (!repeats && this.list(name).length > 1) {
        throw new UsageError(`--${name} may be given only once.`);
      }
    }
  }
}
