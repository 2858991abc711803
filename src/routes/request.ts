import { z } from "zod";
import { Fault } from "../fault.ts";
import { limits, MiB } from "../limits.ts";
import { decodeUtf8, snakeCase } from "../text.ts";
import { readBody } from "./body.ts";
import type { AppContext } from "./context.ts";
import { parseExactJson } from "./exact-json.ts";
import { parseExperimentId } from "./ids.ts";

const BODY_LIMIT = {
  maxBytes: limits.apiBodyBytes,
  refusal: `The body is over the limit of ${limits.apiBodyBytes / MiB} MiB.`,
};

/** A message in protobuf JSON: a name may be camelCase, and null stands for unset. */
export function message<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.preprocess((input) => {
    if (!isObject(input)) return input;
    const set = Object.entries(input).filter(([, value]) => value !== null);
    return Object.fromEntries(set.map(([name, value]) => [snakeCase(name), value]));
  }, z.object(shape));
}

export function isObject(input: unknown): input is Record<string, unknown> {
  return typeof input === "object" && input !== null && !Array.isArray(input);
}

export const experimentId = z
  .union([z.string(), z.number()], "expected an experiment ID")
  .transform((id) => parseExperimentId(String(id), "experiment_id"));

export async function bodyOf<T>(c: AppContext, shape: z.ZodType<T>): Promise<T> {
  return validate(parseExactJson(decodeUtf8(await readBody(c.req.raw, BODY_LIMIT))), shape);
}

export function queryOf<T>(c: AppContext, shape: z.ZodType<T>): T {
  return validate(c.req.query(), shape);
}

function validate<T>(input: unknown, shape: z.ZodType<T>): T {
  const result = shape.safeParse(input);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const place = issue?.path.join(".") || "the request";
  throw new Fault("invalid", `Invalid value for ${place}: ${issue?.message}.`);
}
