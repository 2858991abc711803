import { KeyRules } from "./key-rules.ts";
import { type PatternRule, patternRule } from "./patterns.ts";
import { PRESETS } from "./presets.ts";
import type { PolicySpec } from "./spec.ts";

/** A double is printed with at most this many digits, apart from leading zeros. */
const DOUBLE_DIGITS = 17;

/** The compiled form of a policy's `redact` section, which says what counts as a secret. */
export class RedactionRules {
  readonly keys: KeyRules;
  readonly patterns: PatternRule[];
  /** The user's own patterns. Only these are tried on numbers, since no preset can match one. */
  private readonly ownPatterns: PatternRule[];

  constructor({ keys, patterns, presets }: NonNullable<PolicySpec["redact"]>) {
    this.keys = new KeyRules([...keys, ...presets.flatMap((name) => PRESETS[name].keys)]);
    this.ownPatterns = patterns.map(patternRule);
    this.patterns = [...presets.map((name) => PRESETS[name].rule), ...this.ownPatterns];
  }

  /**
   * Whether a pattern matches a number, either as written or as plain digits, since a card number
   * may arrive as `4.111111111111111e15`. A match that starts after the decimal point of an
   * ordinary double is a coincidence, and does not count.
   */
  isSecretNumber(written: string, isCut = false): boolean {
    if (this.ownPatterns.length === 0 || !/^-?\d/.test(written)) return false;
    const hasExponent = /e/i.test(written);
    return this.ownPatterns.some(
      (rule) =>
        matchesNumber(rule, written) ||
        ((hasExponent || written.endsWith(".0")) && matchesNumber(rule, String(Number(written)))) ||
        (isCut && rule.startOfCutMatch(written, () => true) === 0),
    );
  }

  /**
   * Finds secrets that span several strings of this JSON. The result has a 1 at the position of
   * each of their characters, and is undefined if there are none.
   */
  secretsAcrossJson(json: string): Uint8Array | undefined {
    let marks: Uint8Array | undefined;
    for (const { findAcrossJson } of this.patterns) {
      findAcrossJson?.(json, (start, end) => {
        if (!/(?<!\\)"/.test(json.slice(start, end))) return;
        marks ??= new Uint8Array(json.length);
        marks.fill(1, start, end);
      });
    }
    return marks;
  }
}

function matchesNumber(rule: PatternRule, number: string): boolean {
  let first = -1;
  rule.find(number, (start) => {
    if (first < 0) first = start;
  });
  if (first < 0) return false;
  const point = number.indexOf(".");
  const digits = number.replace(/^[-0.]+|\.|e.*/gi, "").length;
  return point < 0 || first < point || digits > DOUBLE_DIGITS;
}
