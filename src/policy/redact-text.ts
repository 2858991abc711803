import { lengthBeforeCut, looksCut } from "./cut-text.ts";
import { isTooDeep, Unescaped } from "./escapes.ts";
import { backslashesBefore, type Mark, matchAt, matchesOf, REDACTED } from "./marker.ts";
import { findNamedValues } from "./named-values.ts";
import type { RedactionRules } from "./rules.ts";
import { Splicer } from "./splicer.ts";

const findExponents = matchesOf(/\b\d\.\d{1,20}e\+?\d\d\b/gi);
const AFTER_JSON_KEY = /(?<=[^\\]":\s{0,80})/y;
const BEFORE_JSON_MEMBER = /\s{0,80}[,}]/y;

/**
 * Redacts text of no known format. The text is searched as it stands, and again after each layer of
 * escapes is undone. Whatever any of the searches finds is removed from the original. `layers` is
 * the number of layers that the caller has already undone.
 */
export function redactText(
  text: string,
  rules: RedactionRules,
  layers: number,
  isCut: boolean,
): string {
  let marks: Uint8Array | undefined;
  let view = new Unescaped(text);
  const mark: Mark = (start, end) => {
    if (start >= end) return;
    marks ??= new Uint8Array(text.length);
    marks.fill(1, ...view.origin(start, end));
  };
  let wasCut: boolean | undefined = isCut || undefined;
  const seemsCut = (): boolean => (wasCut ??= looksCut(text));
  for (let depth = layers; ; ) {
    const next = view.next();
    for (const reading of [view, view.spaced()]) {
      if (reading === undefined) continue;
      findNamedValues(reading, rules.keys, mark);
      for (const { find } of rules.patterns) find(reading.text, mark);
      if (next === undefined) findCutSecrets(reading.text, rules, seemsCut, mark);
    }
    if (next === undefined) break;
    if (isTooDeep(++depth, text)) return REDACTED;
    view = next;
  }
  const plain = view.text;
  findExponents(plain, (start, end) => {
    if (rules.isSecretNumber(plain.slice(start, end))) mark(start, end);
  });
  return marks ? withoutMarked(text, marks) : text;
}

function findCutSecrets(
  text: string,
  rules: RedactionRules,
  seemsCut: () => boolean,
  mark: Mark,
): void {
  const beforeCut = text.slice(0, lengthBeforeCut(text));
  for (const rule of rules.patterns) {
    const start = rule.startOfCutMatch(beforeCut, seemsCut);
    if (start >= 0) mark(start, beforeCut.length);
  }
}

function withoutMarked(text: string, marks: Uint8Array): string {
  const splicer = new Splicer(text);
  for (let start = marks.indexOf(1), end = 0; start >= 0; start = marks.indexOf(1, end)) {
    const copiedTo = end;
    end = marks.indexOf(0, start);
    if (end < 0) end = text.length;
    // Any JSON inside the text should still parse afterwards. So a backslash goes with the
    // character that it escapes, and the replacement for an unquoted value gets quotes.
    if (start > copiedTo) start -= backslashesBefore(text, start) % 2;
    const isValue = matchAt(AFTER_JSON_KEY, text, start) && matchAt(BEFORE_JSON_MEMBER, text, end);
    splicer.replace(start, end, isValue ? `"${REDACTED}"` : REDACTED);
  }
  return splicer.finish();
}
