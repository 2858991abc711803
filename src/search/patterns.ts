import { RE2JS, RE2JSException } from "re2js";
import { limits } from "../limits.ts";
import { invalidAt, type PatternOperator, type Word } from "./syntax.ts";

// Patterns are matched here and not in SQL: D1 has no REGEXP, takes 50 bytes of a LIKE pattern,
// and folds the case of ASCII alone.

type Matcher = (text: string) => boolean;

export function compilePattern(operator: PatternOperator, word: Word): Matcher {
  return operator === "RLIKE" ? regularExpression(word) : like(word.text, operator === "ILIKE");
}

/** The longest of these runs in a LIKE pattern, for a cheap test to look for first. */
export function longestRun(pattern: string, runs: RegExp): string {
  const all = pattern.split(/[%_]/).flatMap((literal) => literal.match(runs) ?? []);
  return all.reduce((longest, run) => (run.length > longest.length ? run : longest), "");
}

/** Finds each piece between the `%` at its first place. One expression for all could backtrack. */
function like(pattern: string, ignoresCase: boolean): Matcher {
  const sources = pattern
    .split("%")
    .map((piece) => piece.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll("_", "."));
  const pieces = sources.flatMap((source, index) => {
    if (source === "" && sources.length > 1) return [];
    const end = index === sources.length - 1 ? "$" : "";
    return new RegExp(source + end, `su${index === 0 ? "y" : "g"}${ignoresCase ? "i" : ""}`);
  });
  return (text) => {
    let at = 0;
    return pieces.every((piece) => {
      piece.lastIndex = at;
      const found = piece.test(text);
      at = piece.lastIndex;
      return found;
    });
  };
}

function regularExpression(word: Word): Matcher {
  if (word.text.length > limits.regexChars) {
    throw invalidAt(word, `a regular expression may have at most ${limits.regexChars} characters`);
  }
  try {
    // RE2 takes linear time whatever the pattern.
    const compiled = RE2JS.compile(word.text, RE2JS.LOOKBEHINDS);
    return (text) => compiled.test(text);
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    throw invalidAt(
      word,
      `${error.message} (the syntax is RE2's: no lookahead, no backreferences)`,
    );
  }
}
