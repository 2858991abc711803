import { isUtf8 } from "node:buffer";
import type { Value, ValueMap } from "../otlp/value.ts";
import { STARTS_LIKE_JSON, valueAsText } from "../otlp/value-json.ts";
import { isTooDeep } from "./escapes.ts";
import { MAX_FIGURE_CHARS } from "./figures.ts";
import { HarmlessTexts } from "./harmless-texts.ts";
import { OPTION } from "./key-rules.ts";
import { REDACTED } from "./marker.ts";
import { redactJson } from "./redact-json.ts";
import { redactText } from "./redact-text.ts";
import { RedactionRules } from "./rules.ts";
import type { PolicySpec } from "./spec.ts";
import { replaceEach } from "./splicer.ts";

/** Matches a decimal number in a string. MLflow's exporter sends every number as text. */
const DOUBLE = /^-?\d+\.\d+(?:e[+-]?\d+)?$/i;
/**
 * Matches control characters that show a file to be binary. NUL and ESC are not among them, since
 * UTF-16 text and terminal logs have those.
 */
// biome-ignore lint/suspicious/noControlCharactersInRegex: They are what it looks for.
const BINARY = /[\x01-\x06\x0e-\x19]/;
/** Matches UTF-16's byte-order mark, as it looks after being decoded as UTF-8. */
const UTF16_MARK = /^\ufffd\ufffd[^\ufffd]/;

/** Removes secrets from values. A value that has none is returned itself, not as a copy. */
export class Redactor {
  readonly rules: RedactionRules;
  private readonly harmless = new HarmlessTexts();

  constructor(
    spec: NonNullable<PolicySpec["redact"]>,
    private readonly keepsBinary: boolean,
  ) {
    this.rules = new RedactionRules(spec);
  }

  text(text: string): string {
    return this.textWithin(text, 0, false);
  }

  /** Redacts JSON text. The result is JSON too, even if the input was a bare number. */
  json(json: string): string {
    return this.jsonWithin(json, 0) ?? JSON.stringify(this.text(json));
  }

  /** `isPaired` says that another entry names this one as a secret (see `KeyRules.pairedIn`). */
  entry(key: string, value: Value, isPaired = false): [string, Value] {
    const { keys } = this.rules;
    const redacted = isPaired || keys.isSecret(key) ? REDACTED : this.value(value);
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
    // Text in another encoding cannot be edited safely, so if it has a secret, all of it is
    // replaced.
    const legible = replaceEach(text, "\0", "");
    return this.text(legible) === legible ? bytes : Buffer.from(REDACTED);
  }

  /** Redacts a text that was found nested inside `layers` JSON strings. */
  private textWithin(text: string, layers: number, isCut: boolean): string {
    if (isTooDeep(layers - 1, text)) return REDACTED;
    if (this.harmless.has(text) && !isCut) return text;
    if (DOUBLE.test(text)) return this.rules.isSecretNumber(text) ? REDACTED : text;
    const json = STARTS_LIKE_JSON.test(text) ? this.jsonWithin(text, layers) : undefined;
    if (json !== undefined) return json;
    const redacted = redactText(text, this.rules, layers, isCut);
    if (redacted === text && !isCut) this.harmless.add(text);
    return redacted;
  }

  private jsonWithin(text: string, layers: number): string | undefined {
    return redactJson(text, this.rules, (said, isCut) => this.textWithin(said, layers + 1, isCut));
  }

  /**
   * Redacts a list. An item is secret if the item before it names a secret key, either as an option
   * (`["--password", "…"]`) or as the first of a pair within a list (`[["password", "…"]]`).
   */
  private list(list: Value[], isInList: boolean): Value[] {
    const items = list.map((item, index) => {
      const label = list[index - 1];
      if (this.rules.keys.isLabel(label) && ((isInList && index === 1) || OPTION.test(label))) {
        return REDACTED;
      }
      return Array.isArray(item) ? this.list(item, true) : this.value(item);
    });
    return items.every((item, index) => Object.is(item, list[index])) ? list : items;
  }

  private map(map: ValueMap): ValueMap {
    const isPaired = this.rules.keys.pairedIn(map);
    const entries = Array.from(map, ([key, item]) => this.entry(key, item, isPaired(key)));
    const isSame = entries.every(([key, item]) => map.has(key) && Object.is(map.get(key), item));
    return isSame ? map : new Map(entries);
  }
}
