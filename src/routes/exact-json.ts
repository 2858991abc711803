import { Fault } from "../model/fault.ts";
import { JsonReader, JsonSyntaxError } from "../otlp/json-reader.ts";
import type { Value } from "../otlp/value.ts";
import { printValue, readValue } from "../otlp/value-json.ts";

declare global {
  interface JSON {
    rawJSON(text: string): object;
  }
}

/**
 * Parses JSON like `JSON.parse`, but limits nesting and keeps two kinds of number exact, so that
 * `JSON.stringify` writes them back as they came. One is an integer past 2^53. The other is a whole
 * double such as `1.0` inside a member named `value`, which is where users' own data is.
 */
export function parseExactJson(text: string, name = "The body", isUserData = false): unknown {
  const reader = new JsonReader(text);
  try {
    const value = readValue(reader, 0);
    if (!reader.atEnd()) throw reader.expected("nothing more");
    return toPlain(value, isUserData);
  } catch (error) {
    if (!(error instanceof JsonSyntaxError)) throw error;
    throw new Fault("invalid", `${name} is not valid JSON: ${error.message}.`);
  }
}

function toPlain(value: Value, isUserData: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => toPlain(item, isUserData));
  if (value instanceof Map) {
    return Object.fromEntries(
      Array.from(value, ([key, item]) => [
        key.toWellFormed(),
        toPlain(item, isUserData || key === "value"),
      ]),
    );
  }
  if (typeof value === "bigint") {
    return Number.isSafeInteger(Number(value)) ? Number(value) : JSON.rawJSON(String(value));
  }
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new JsonSyntaxError("it has no way to say NaN or Infinity");
  }
  if (isUserData && Number.isInteger(value)) return JSON.rawJSON(printValue(value));
  // Half a surrogate pair has no UTF-8 form, so D1 could not store it.
  return typeof value === "string" ? value.toWellFormed() : value;
}
