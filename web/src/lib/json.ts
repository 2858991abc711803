export type Fields = Record<string, unknown>;

/** Returns undefined for text that is not JSON. Long integers stay exact if the browser allows. */
export function parseJson(text: string): unknown {
  const keepDigits = (_key: string, value: unknown, context?: { source?: string }): unknown =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? BigInt(context?.source ?? 0)
      : value;
  try {
    return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
  } catch {
    return undefined;
  }
}

/** Parses a string that holds a JSON object or list, as senders often write them. */
export function unwrapJson(value: unknown): unknown {
  return typeof value === "string" && /^\s*[[{]/.test(value) ? (parseJson(value) ?? value) : value;
}

/** Returns a string as it is, and prints anything else as JSON. */
export function asText(value: unknown, indent?: number): string {
  if (typeof value === "string") return value;
  const { rawJSON = String } = JSON as { rawJSON?: (digits: string) => unknown };
  const keepDigits = (_key: string, each: unknown): unknown =>
    typeof each === "bigint" ? rawJSON(String(each)) : each;
  return JSON.stringify(value, keepDigits, indent) ?? "";
}
