import { readFileSync } from "node:fs";
import { decodeUtf8 } from "../../src/model/text.ts";
import { type Arguments, type Command, type Option, type Outcome, UsageError } from "../command.ts";
import { connect } from "../connection.ts";
import { findExperiment } from "../experiments.ts";

const RULE_OPTIONS: Record<string, Option> = {
  "metadata-only": { help: "keep types, timings and tokens, and no content" },
  "redact-key": { value: "NAME", repeats: true, help: "an attribute key or JSON member" },
  "redact-pattern": { value: "REGEX", repeats: true, help: "text, in RE2's syntax" },
  "redact-preset": { value: "NAME", repeats: true, help: "api_keys or emails" },
  approve: { value: "SOURCE", repeats: true, help: "an instrumentation that may send" },
  others: { value: "drop|flag", help: "what becomes of spans from any other" },
  "keep-attachments": { help: "keep attachments, although most cannot be inspected" },
};

async function call(args: Arguments, method: string, policy?: object): Promise<Outcome> {
  const server = connect(args);
  const { experiment_id, name } = await findExperiment(server, args.operand);
  const path = `/api/v1/experiments/${experiment_id}/policy`;
  const reply = await server.json<{ policy: object | null }>(method, path, policy);
  const lines = reply.policy
    ? JSON.stringify(reply.policy, null, 2).split("\n")
    : [`'${name}' has no policy, and stores everything.`];
  return { json: reply, lines };
}

function policyOf(args: Arguments): object {
  const file = args.text("file");
  const hasRules = Object.entries(RULE_OPTIONS).some(([name, { value }]) =>
    value ? args.text(name) : args.flag(name),
  );
  if (hasRules === (file !== undefined)) throw new UsageError("Give either rules or --file.");
  if (file !== undefined) {
    try {
      return JSON.parse(decodeUtf8(readFileSync(file)));
    } catch (error) {
      throw new Error(`${file}: ${(error as Error).message}`);
    }
  }
  const redact = {
    keys: args.list("redact-key"),
    patterns: args.list("redact-pattern"),
    presets: args.list("redact-preset"),
  };
  const approved = args.list("approve");
  const limitsSources = approved.length > 0 || args.text("others") !== undefined;
  return {
    metadata_only: args.flag("metadata-only"),
    redact: Object.values(redact).flat().length > 0 ? redact : undefined,
    sources: limitsSources ? { approved, others: args.required("others") } : undefined,
    keep_attachments: args.flag("keep-attachments"),
  };
}

export const policyCommands: Command[] = [
  {
    name: "policy get",
    summary: "Show what an experiment may store",
    operands: ["EXPERIMENT"],
    run: (args) => call(args, "GET"),
  },
  {
    name: "policy set",
    summary: "Replace an experiment's policy, for what arrives from now on",
    operands: ["EXPERIMENT"],
    options: {
      ...RULE_OPTIONS,
      file: { value: "FILE", help: "the whole policy as JSON, as `policy get` prints it" },
    },
    run: (args) => call(args, "PUT", policyOf(args)),
  },
  {
    name: "policy delete",
    summary: "Let an experiment store everything",
    operands: ["EXPERIMENT"],
    run: (args) => call(args, "DELETE"),
  },
];
