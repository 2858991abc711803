import { z } from "zod";
import { Fault } from "../model/fault.ts";
import { parseExperimentId, traceIdHex } from "../model/ids.ts";
import { KiB, limits } from "../model/limits.ts";
import { decodeUtf8, snakeCase } from "../model/text.ts";
import { readBody } from "./body.ts";
import type { AppContext } from "./context.ts";
import { parseExactJson } from "./exact-json.ts";

/** Parsed JSON takes about this many times as much memory as its text. */
const TREE_WEIGHT = 12;

/**
 * The schema of a message in protobuf's JSON form, which MLflow's API uses. In that form a field's
 * name may also be camelCase, and null means that the field is not set.
 * https://protobuf.dev/programming-guides/json/
 */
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

export const shortText = z.string().max(limits.keyChars);

export const experimentId = z
  .union([z.string(), z.number()], "expected an experiment ID")
  .transform((id) => parseExperimentId(String(id), "experiment_id"));

export const experimentIds = z.array(experimentId).min(1).max(limits.experimentsInSearch);

/** MLflow's `TraceLocation`, which is read as the ID of the experiment that it names. */
export const traceLocation = message({
  mlflow_experiment: message({ experiment_id: experimentId }),
}).transform((location) => location.mlflow_experiment.experiment_id);

export const traceId = z
  .string()
  .transform((text) => traceIdHex(text.trim()))
  .pipe(
    z
      .string("expected 32 hex digits, with or without tr-")
      .regex(/[^0]/, "all zeros is what OpenTelemetry gives outside any trace"),
  );

export const spanId = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{16}$/, "expected 16 hex digits");

/** Protobuf JSON may write an integer as a string. */
export const integer = z.preprocess(
  (input) => (typeof input === "string" && /^-?\d+$/.test(input) ? Number(input) : input),
  z.int(),
);

export function integerIn(min: number, max = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  return integer.pipe(z.int().min(min).max(max));
}

// Besides ISO 8601, we take the times that Python prints: `str` puts a space before the time of
// day, and `%z` leaves the colon out of the offset.
export const time = z
  .string()
  .transform((text) => text.replace(" ", "T").replace(/([+-]\d\d)(\d\d)$/, "$1:$2"))
  .pipe(z.iso.datetime({ offset: true, error: "expected a time such as 2026-10-31T16:13:01Z" }))
  .transform(Date.parse)
  .pipe(z.number().min(0).max(Date.parse("9999-12-31T23:59:59Z")));

// This avoids `z.record`, which would drop a key named `__proto__`.
export const stringMap = z
  .custom<Record<string, string>>(
    (input) => isObject(input) && Object.values(input).every((item) => typeof item === "string"),
    "expected an object whose values are strings",
  )
  .meta({ type: "object", additionalProperties: { type: "string" } });

export function oneOrMany<T>(item: z.ZodType<T>, max: number): z.ZodType<T | T[]> {
  return z.union([item, z.array(item).min(1).max(max)]);
}

export async function bodyOf<T>(
  c: AppContext,
  shape: z.ZodType<T>,
  limit: number = limits.apiBodyBytes,
): Promise<T> {
  const maxBytes = c.var.access.isPublic ? limits.publicBodyBytes : limit;
  const refusal = `The body is over the limit of ${maxBytes / KiB} KiB.`;
  const body = await readBody(c, { maxBytes, refusal, weight: TREE_WEIGHT });
  return validate(parseExactJson(decodeUtf8(body)), shape);
}

/** Checks the query string. Each name in `lists` may be repeated, and is read as an array. */
export function queryOf<T>(c: AppContext, shape: z.ZodType<T>, lists: string[] = []): T {
  const listed = lists.map((name) => [name, c.req.queries(name)]);
  return validate({ ...c.req.query(), ...Object.fromEntries(listed) }, shape);
}

/** Gives the input as the schema reads it, or throws a fault that names the first bad value. */
export function validate<T>(input: unknown, shape: z.ZodType<T>): T {
  const result = shape.safeParse(input);
  if (result.success) return result.data;
  let [issue] = result.error.issues;
  // A union reports an error for each of its choices. The helpful one comes from the choice that
  // has the input's type.
  if (issue?.code === "invalid_union") {
    const isOfKind = ([first]: z.core.$ZodIssue[]): boolean =>
      first?.code !== "invalid_type" || first.path.length > 0;
    issue = issue.errors.find(isOfKind)?.[0] ?? issue;
  }
  const place = issue?.path.join(".") || "the request";
  throw new Fault("invalid", `Invalid value for ${place}: ${issue?.message}.`);
}
