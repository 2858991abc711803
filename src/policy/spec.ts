import { z } from "zod";
import { limits } from "../model/limits.ts";
import { compileRegex, regexProblem } from "../search/patterns.ts";

const names = z.array(z.string().trim().min(1).max(limits.keyChars)).max(limits.policyItems);

const pattern = z
  .string()
  .min(1)
  .superRefine((source, context) => {
    const problem =
      regexProblem(source) ?? (compileRegex(source).test("") ? "it matches empty text" : undefined);
    if (problem !== undefined) context.addIssue(problem);
  });

// Unknown keys are refused, since a misspelt rule would let through what it was meant to stop.
export const policySpec = z.strictObject({
  metadata_only: z
    .boolean()
    .default(false)
    .describe("Keep types, timings and tokens, and no content"),
  redact: z
    .strictObject({
      keys: names
        .default([])
        .describe("Attribute keys and JSON members, in any case, with * for any text"),
      patterns: z.array(pattern).max(limits.policyItems).default([]).describe("In RE2's syntax"),
      presets: z.array(z.enum(["api_keys", "emails"])).default([]),
    })
    .optional(),
  sources: z
    .strictObject({
      approved: names.describe(
        "Instrumentation scopes, mlflow or mlflow.<flavour>, with * for any text",
      ),
      others: z.enum(["drop", "flag"]),
    })
    .optional(),
  keep_attachments: z.boolean().default(false).describe("Although most cannot be inspected"),
});

export type PolicySpec = z.output<typeof policySpec>;
