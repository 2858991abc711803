import { FIDELITY } from "../model/rank.ts";
import type { Span } from "../otlp/span.ts";
import { MLFLOW_KEYS } from "./schemas/mlflow.ts";

/** An upload is marked in its scope's `schema_url`, so that the archive keeps the mark. */
export const UPLOAD_MARKS = {
  bare: "urn:spanloft:traces.json:python",
  typed: "urn:spanloft:traces.json:typescript",
} as const;

export function fidelityOf({ scope, attributes }: Span): number {
  if (scope.schemaUrl === UPLOAD_MARKS.bare) return FIDELITY.bare;
  if (scope.schemaUrl === UPLOAD_MARKS.typed) return FIDELITY.typed;
  return isJsonText(attributes.raw(MLFLOW_KEYS.traceId)) ? FIDELITY.stringified : FIDELITY.ordinary;
}

/** Every span of MLflow's holds its trace's ID, which shows how its other values are written. */
export function isJsonText(traceIdAttribute: unknown): boolean {
  return typeof traceIdAttribute === "string" && traceIdAttribute.startsWith('"');
}
