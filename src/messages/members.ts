// The Worker and the command hold a JSON object as a Map (see otlp/value.ts), and the viewer holds
// it as a plain object. These functions read both, so that neither side has to convert a whole
// conversation first. They accept any value, because senders write whatever they like.

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function member(value: unknown, key: string): unknown {
  return value instanceof Map ? value.get(key) : isObject(value) ? value[key] : undefined;
}

/** Returns the first of these members that is present and not null. */
export function pick(value: unknown, ...keys: string[]): unknown {
  for (const key of keys) {
    const found = member(value, key);
    if (found !== undefined && found !== null) return found;
  }
  return undefined;
}

/** Returns the first of these members that is a string and not empty. */
export function pickText(value: unknown, ...keys: string[]): string | undefined {
  for (const key of keys) {
    const found = member(value, key);
    if (typeof found === "string" && found !== "") return found;
  }
  return undefined;
}

/** Most formats allow a single item in place of a list of one. */
export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : value === undefined || value === null ? [] : [value];
}
