import { isUtf8 } from "node:buffer";
import type { Value, ValueMap } from "../otlp/value.ts";
import { valueAsText } from "../otlp/value-json.ts";
import { isTooDeep } from "./escapes.ts";
import { MAX_FIGURE_CHARS } from "./figures.ts";
import { OPTION, PAIR_NAME, PAIR_VALUE } from "./key-rules.ts";
import { REDACTED } from "./marker.ts";
import { redactJson } from "./redact-json.ts";
import { redactText } from "./redact-text.ts";
import { RedactionRules } from "./rules.ts";
import type { PolicySpec } from "./spec.ts";
import { replaceEach } from "./splicer.ts";

const STARTS_LIKE_JSON = /^\s*["[{]/;
/** MLflow's exporter sends every number as text. */
const DOUBLE = /^-?\d+\.\d+(?:e[+-]?\d+)?$/i;
/** Control characters that no text file has. UTF-16 has zeros, and terminal logs have escapes. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: They are what it looks for.
const BINARY = /[\x01-\x06\x0e-\x19]/;
const UTF16_MARK = /^\ufffd\ufffd[^\ufffd]/;

const KNOWN_HARMLESS = { texts: 1000, chars: 80 };

/** Takes secrets out of values. What holds none comes back as the same value. */
export class Redactor {
  private readonly rules: RedactionRules;
  /** Every span repeats the same keys and short values, which need only one search. */
  private readonly knownHarmless = new Set<string>();

  constructor(
    spec: NonNullable<PolicySpec["redact"]>,
    private readonly keepsBinary: boolean,
  ) {
    this.rules = new RedactionRules(spec);
  }

  text(text: string): string {
    return this.textWithin(text, 0, false);
  }

  /** For a text that must be JSON afterwards even if it is a bare number. */
  json(json: string): string {
    return this.jsonWithin(json, 0) ?? JSON.stringify(this.text(json));
  }

  entry(key: string, value: Value): [string, Value] {
    const { keys } = this.rules;
    const redacted = keys.isSecret(key) ? REDACTED : this.value(value);
    const stays =
      Object.is(redacted, value) || keys.spares(key, valueAsText(value, MAX_FIGURE_CHARS + 1));
    return [this.text(key), stays ? value : redacted];
  }

  value(value: Value): Value {
    if (typeof value === "string") return this.text(value);
    if (typeof value === "bigint" || typeof value === "number") {
      return this.rules.isSecretNumber(String(value)) ? REDACTED : value;
    }
    if (Array.isArray(value)) return this.list(value, false);
    if (value instanceof Map) return this.map(value);
    return value instanceof Uint8Array ? this.bytes(value) : value;
  }

  bytes(bytes: Buffer): Buffer {
    const isWellFormed = isUtf8(bytes);
    if (!isWellFormed && !this.keepsBinary) return Buffer.from(REDACTED);
    const text = bytes.toString();
    if (!isWellFormed && BINARY.test(text) && !UTF16_MARK.test(text)) return bytes;
    if (isWellFormed && !text.includes("\0")) {
      const redacted = this.text(text);
      return redacted === text ? bytes : Buffer.from(redacted);
    }
    // Text in another encoding cannot be edited safely, so it goes whole if it shows a secret.
    const legible = replaceEach(text, "\0", "");
    return this.text(legible) === legible ? bytes : Buffer.from(REDACTED);
  }

  /** `layers` is the number of JSON strings that the text stands in. */
  private textWithin(text: string, layers: number, isCut: boolean): string {
    if (isCut || text.length > KNOWN_HARMLESS.chars) return this.search(text, layers, isCut);
    if (this.knownHarmless.has(text)) return text;
    const redacted = this.search(text, layers, false);
    if (redacted === text) {
      if (this.knownHarmless.size === KNOWN_HARMLESS.texts) this.knownHarmless.clear();
      // A slice would keep the whole of its request in memory, so a copy is kept.
      this.knownHarmless.add(JSON.parse(JSON.stringify(text)));
    }
    return redacted;
  }

  private search(text: string, layers: number, isCut: boolean): string {
    if (isTooDeep(layers - 1, text)) return REDACTED;
    if (DOUBLE.test(text)) return this.rules.isSecretNumber(text) ? REDACTED : text;
    const json = STARTS_LIKE_JSON.test(text) ? this.jsonWithin(text, layers) : undefined;
    return json ?? redactText(text, this.rules, layers, isCut);
  }

  private jsonWithin(text: string, layers: number): string | undefined {
    return redactJson(text, this.rules, (said, isCut) => this.textWithin(said, layers + 1, isCut));
  }

  private namesSecret(value: Value | undefined): value is string {
    return typeof value === "string" && this.rules.keys.isLabel(value);
  }

  /** An item is named by the one before it in a pair of a list, and after a command's option. */
  private list(list: Value[], isInList: boolean): Value[] {
    const items = list.map((item, index) => {
      const label = list[index - 1];
      if (this.namesSecret(label) && ((isInList && index === 1) || OPTION.test(label))) {
        return REDACTED;
      }
      return Array.isArray(item) ? this.list(item, true) : this.value(item);
    });
    return items.every((item, index) => Object.is(item, list[index])) ? list : items;
  }

  private map(map: ValueMap): ValueMap {
    const isSecretPair = [...map].some(
      ([key, item]) => PAIR_NAME.test(key) && this.namesSecret(item),
    );
    const entries = Array.from(map, ([key, item]) =>
      this.entry(key, isSecretPair && PAIR_VALUE.test(key) ? REDACTED : item),
    );
    const isSame = entries.every(([key, item]) => map.has(key) && Object.is(map.get(key), item));
    return isSame ? map : new Map(entries);
  }
}
