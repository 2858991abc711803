import { cut } from "../model/text.ts";
import type { Value } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";

// A sender may put any value in any attribute. These functions convert a value if they can, and
// otherwise return undefined. They never throw.

export function unlessEmpty(value: Value): Value | undefined {
  const isEmpty =
    value === "" ||
    (Array.isArray(value) && value.length === 0) ||
    (value instanceof Map && value.size === 0);
  return isEmpty ? undefined : value;
}

export function asText(value: Value | undefined, maxChars: number): string | undefined {
  // An SDK that JSON-encodes its attributes writes a missing value as "null".
  if (value === undefined || value === null || value === "null") return undefined;
  return cut(valueAsText(value, maxChars), maxChars) || undefined;
}

/** A finite number, however it is spelled: `25`, `25.0` or `"25"`. */
export function asNumber(value: Value | undefined): number | undefined {
  const isNumeric =
    typeof value === "bigint" ||
    typeof value === "number" ||
    (typeof value === "string" && value.trim() !== "");
  return isNumeric && Number.isFinite(Number(value)) ? Number(value) : undefined;
}

export function asAmount(value: Value | undefined): number | undefined {
  const amount = asNumber(value);
  // Anything larger is a marker or a mistake, and would make sums inexact.
  return amount !== undefined && amount >= 0 && amount <= 1e12 ? amount : undefined;
}

export function asCount(value: Value | undefined): number | undefined {
  const amount = asAmount(value);
  return Number.isInteger(amount) ? amount : undefined;
}
