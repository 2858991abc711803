import { RE2JS, RE2JSException } from "re2js";
import { limits } from "../model/limits.ts";
import { invalidAt, type PatternOperator, type Word } from "./syntax.ts";

// Patterns are matched here and not in SQL: D1 has no REGEXP, takes 50 bytes of a LIKE pattern,
// and folds the case of ASCII alone.

const MAX_REGEX_STEPS = 5000;

type Matcher = (text: string) => boolean;

export function compilePattern(operator: PatternOperator, word: Word): Matcher {
  if (operator === "RLIKE") return regularExpression(word);
  const pieces = word.text.split("%").map((piece) => escaped(piece).replaceAll("_", "."));
  return inTurn(pieces, operator === "ILIKE");
}

/** The longest of these runs in a LIKE pattern, for a cheap test to look for first. */
export function longestRun(pattern: string, runs: RegExp): string {
  const all = pattern.split(/[%_]/).flatMap((literal) => literal.match(runs) ?? []);
  return all.reduce((longest, run) => (run.length > longest.length ? run : longest), "");
}

/** Matches any of these names, in any case, with `*` for any text. */
export function wildcards(names: string[]): Matcher {
  const matchers = names.map((name) => inTurn(name.split("*").map(escaped), true));
  return (text) => matchers.some((matches) => matches(text));
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/** Finds each piece at its first place after the last. One expression for all could backtrack. */
function inTurn(sources: string[], ignoresCase: boolean): Matcher {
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
  const problem = regexProblem(word.text);
  if (problem !== undefined) throw invalidAt(word, problem);
  const compiled = compileRegex(word.text);
  return (text) => compiled.test(text);
}

/** RE2 takes linear time whatever the pattern. */
export function compileRegex(source: string): RE2JS {
  return RE2JS.compile(source, RE2JS.LOOKBEHINDS);
}

export function regexProblem(source: string): string | undefined {
  if (source.length > limits.regexChars) {
    return `a regular expression may have at most ${limits.regexChars} characters`;
  }
  try {
    // Counted repeats multiply, and each step of the program is work for each character.
    return compileRegex(source).programSize() > MAX_REGEX_STEPS
      ? "this expression repeats too much"
      : undefined;
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    return `${error.message} (the syntax is RE2's: no lookahead, no backreferences)`;
  }
}
