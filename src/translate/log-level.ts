import { MLFLOW_KEYS } from "../model/span-keys.ts";
import type { Span } from "../otlp/span.ts";
import { asCount } from "./values.ts";

export const LOG_LEVELS: ReadonlyMap<string, number> = new Map([
  ["DEBUG", 10],
  ["INFO", 20],
  ["WARNING", 30],
  ["ERROR", 40],
  ["CRITICAL", 50],
]);

export function logLevelOf({ attributes }: Span): number | null {
  const level = attributes.get(MLFLOW_KEYS.logLevel);
  const named = typeof level === "string" ? LOG_LEVELS.get(level.toUpperCase()) : undefined;
  return named ?? asCount(level) ?? null;
}
