import { createHash } from "node:crypto";
import { limits } from "../limits.ts";
import type { Attributes } from "../otlp/attributes.ts";
import type { Scope } from "../otlp/span.ts";
import type { NewAssessment } from "../store/assessments.ts";
import { asNumber, asText } from "./values.ts";

export const EVALUATION_EVENT = "gen_ai.evaluation.result";

const KEYS = {
  name: "gen_ai.evaluation.name",
  score: "gen_ai.evaluation.score.value",
  label: "gen_ai.evaluation.score.label",
  explanation: "gen_ai.evaluation.explanation",
  errorType: "error.type",
  errorMessage: "error.message",
};
const NOT_METADATA: ReadonlySet<string> = new Set([
  ...Object.values(KEYS).filter((key) => key !== KEYS.label),
  "event.name",
]);

/** A log record or span event, with the span that it judges. */
export interface Evaluation {
  traceId: string;
  spanId: string;
  timeNs: bigint;
  attributes: Attributes;
  scope: Scope;
}

/** Undefined if the evaluation has no name. Its ID comes from what it says, so a repeat is known. */
export function asFeedback(evaluation: Evaluation, nowMs: number): NewAssessment | undefined {
  const { traceId, spanId, timeNs, attributes, scope } = evaluation;
  const text = (key: string, maxChars: number): string | undefined =>
    asText(attributes.get(key), maxChars);
  const name = text(KEYS.name, limits.keyChars);
  if (name === undefined) return undefined;

  const score = attributes.get(KEYS.score);
  const value =
    (typeof score === "boolean" ? score : asNumber(score)) ??
    text(KEYS.label, limits.traceTagChars) ??
    text(KEYS.score, limits.traceTagChars);
  const errorType = text(KEYS.errorType, limits.keyChars);
  const error_message = text(KEYS.errorMessage, limits.traceTagChars);
  const said = {
    traceId,
    spanId: spanId || null,
    name,
    value: JSON.stringify(value ?? null),
    error: errorType === undefined ? null : { error_code: errorType, error_message },
    rationale: asText(attributes.raw(KEYS.explanation), limits.explanationChars) ?? null,
    metadata: metadataOf(attributes),
  };
  const digest = createHash("sha256")
    .update(`${timeNs} ${JSON.stringify(said)}`)
    .digest("hex");
  const timeMs = Number(timeNs / 1_000_000n) || nowMs;
  return {
    ...said,
    id: `a-${digest.slice(0, 32)}`,
    kind: "feedback",
    overrides: null,
    // The convention does not say whether a model, a person or a rule judged.
    sourceType: "CODE",
    sourceId: asText(scope.name, limits.keyChars) ?? null,
    createdMs: timeMs,
    updatedMs: timeMs,
  };
}

function metadataOf(attributes: Attributes): Record<string, string> {
  const entries: [string, string][] = [];
  let room: number = limits.traceTagsChars;
  for (const key of [...attributes.keys()].sort()) {
    const value = NOT_METADATA.has(key)
      ? undefined
      : asText(attributes.raw(key), limits.traceTagChars);
    if (value === undefined || key.length + value.length > room) continue;
    entries.push([key, value]);
    room -= key.length + value.length;
  }
  return Object.fromEntries(entries);
}
