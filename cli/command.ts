import { parseArgs } from "node:util";

/** Where the Worker and the viewer come from: the source, or the package's build. */
export interface Product {
  isCheckout: boolean;
  /** May build into `workDir`. */
  load(workDir: string): Promise<{ script: string; pagesDir: string }>;
}

export interface Option {
  /** What the help calls its value. An option without one is a flag. */
  value?: string;
  repeats?: boolean;
  help: string;
}

export interface Outcome {
  json: object;
  lines: string[];
  /** What was left undone or needs attention, although the rest is done. */
  problems?: string[];
}

export interface Command {
  /** One word, or a group and a verb. */
  name: string;
  summary: string;
  /** Their names. The last may end in `...`, for one or more. */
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
    // All text options gather their values, so that a repeat is refused and not silently dropped.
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
      // An unset shell variable must not widen a key or an export to everything.
      if (this.list(name).includes("")) throw new UsageError(`--${name} must not be empty.`);
      if (!repeats && this.list(name).length > 1) {
        throw new UsageError(`--${name} may be given only once.`);
      }
    }
  }
}
