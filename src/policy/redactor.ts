import { isUtf8 } from "node:buffer";
import { RE2JS } from "re2js";
import type { Value } from "../otlp/value.ts";
import { printValue, unwrapJson } from "../otlp/value-json.ts";
import { compileRegex, wildcards } from "../search/patterns.ts";
import type { PolicySpec } from "./spec.ts";

export const REDACTED = "[REDACTED]";

// Each expression can start only where its run of characters does, which keeps it linear. The
// upper bounds keep a megabyte of one character from overflowing the engine's stack.
const PRESETS = {
  api_keys: {
    keys: ["*authorization", "*api_key", "*api-key", "*apikey", "*secret_access_key"],
    pattern: new RegExp(
      String.raw`(?<=^|[^\w-]|\\[nrt])(?:${[
        String.raw`(?:[spr]k|gsk|xai|hf|slk|gh[pousr]|github_pat|glpat|xox[a-z]|pplx|r8)[-_][\w-]{20,8192}`,
        "(?:AKIA|ASIA)[A-Z0-9]{16}",
        String.raw`AIza[\w-]{35}`,
        String.raw`eyJ[\w-]{10,8192}\.[\w-]{10,8192}\.[\w-]{1,8192}`,
        String.raw`Bearer [\w.~+/=-]{16,8192}`,
        String.raw`-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]{1,16384}`,
      ].join("|")})`,
      "g",
    ),
  },
  emails: {
    keys: [],
    pattern:
      /(?<![\p{sc=Latin}\d._%+-])[\p{sc=Latin}\d._%+-]{1,256}@(?:[\p{L}\d-]{1,63}\.){1,8}\p{L}{2,24}/gu,
  },
};

/** Takes secrets out of values. What holds none comes back as the same value. */
export class Redactor {
  private readonly isSecretKey: (key: string) => boolean;
  private readonly replacers: ((text: string) => string)[];

  constructor(
    { keys, patterns, presets }: NonNullable<PolicySpec["redact"]>,
    private readonly keepsBinary: boolean,
  ) {
    this.isSecretKey = wildcards([...keys, ...presets.flatMap((name) => PRESETS[name].keys)]);
    const replacement = RE2JS.quoteReplacement(REDACTED);
    this.replacers = [
      ...presets.map((name) => (text: string) => text.replace(PRESETS[name].pattern, REDACTED)),
      ...patterns
        .map(compileRegex)
        .map(
          (each) => (text: string) =>
            each.test(text) ? each.matcher(text).replaceAll(replacement) : text,
        ),
    ];
  }

  /** JSON is redacted value by value, so that no escape hides a secret and it stays JSON. */
  text(text: string): string {
    const parsed = unwrapJson(text);
    if (parsed === text) return this.replacers.reduce((rest, replace) => replace(rest), text);
    const redacted = this.value(parsed);
    return redacted === parsed ? text : printValue(redacted);
  }

  entry(key: string, value: Value): [string, Value] {
    return [this.text(key), this.isSecretKey(key) ? REDACTED : this.value(value)];
  }

  value(value: Value): Value {
    if (typeof value === "string") return this.text(value);
    if (typeof value === "bigint")
      return this.text(String(value)) === String(value) ? value : REDACTED;
    if (Array.isArray(value)) {
      const items = value.map((item) => this.value(item));
      return items.every((item, index) => Object.is(item, value[index])) ? value : items;
    }
    if (value instanceof Map) {
      const entries = Array.from(value, ([key, item]) => this.entry(key, item));
      const isSame = entries.every(
        ([key, item]) => value.has(key) && Object.is(value.get(key), item),
      );
      return isSame ? value : new Map(entries);
    }
    return value instanceof Uint8Array ? this.bytes(value) : value;
  }

  bytes(bytes: Buffer): Buffer {
    if (!isUtf8(bytes)) return this.keepsBinary ? bytes : Buffer.from(REDACTED);
    const text = bytes.toString();
    const redacted = this.text(text);
    return redacted === text ? bytes : Buffer.from(redacted);
  }
}
