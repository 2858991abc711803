import { RE2JS, RE2JSException } from "re2js";
import { limits } from "../model/limits.ts";
import { invalidAt, type PatternOperator, type Word } from "./syntax.ts";

// Patterns are matched here and not in SQL, because D1 has no REGEXP, refuses a LIKE pattern of
// more than 50 bytes, and ignores case only for ASCII letters.

const MAX_REGEX_STEPS = 5000;

type Matcher = (text: string) => boolean;

export function compilePattern(operator: PatternOperator, word: Word): Matcher {
  if (operator === "RLIKE") return regularExpression(word);
  const pieces = word.text.split("%").map((piece) => escaped(piece).replaceAll("_", "."));
  return inTurn(pieces, operator === "ILIKE");
}

/**
 * The longest literal piece of a LIKE pattern that the expression `runs` matches. SQL can look for
 * that piece cheaply, to rule out most rows before the whole pattern is tried.
 */
export function longestRun(pattern: string, runs: RegExp): string {
  const all = pattern.split(/[%_]/).flatMap((literal) => literal.match(runs) ?? []);
  return all.reduce((longest, run) => (run.length > longest.length ? run : longest), "");
}

/** Builds a matcher for any of these names. It ignores case, and `*` stands for any text. */
export function wildcards(names: string[]): Matcher {
  const matchers = names.map((name) => inTurn(name.split("*").map(escaped), true));
  return (text) => matchers.some((matches) => matches(text));
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/**
 * Matches a pattern that was split at its wildcards, by finding each piece at its first place after
 * the piece before. A single regular expression with several `.*` could backtrack for very long.
 */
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

/**
 * Compiles a user's regular expression with RE2, which matches in linear time whatever it is given.
 */
export function compileRegex(source: string): RE2JS {
  return RE2JS.compile(source, RE2JS.LOOKBEHINDS);
}

/** Says why a user's regular expression is refused, or returns undefined if it is acceptable. */
export function regexProblem(source: string): string | undefined {
  if (source.length > limits.regexChars) {
    return `a regular expression may have at most ${limits.regexChars} characters`;
  }
  try {
    // Nested repeats such as `(a{99}){9}` compile to a large program, and matching may run every
    // step of that program for each character of the text.
    return compileRegex(source).programSize() > MAX_REGEX_STEPS
      ? "this expression repeats too much"
      : undefined;
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error;
    return `${error.message} (the syntax is RE2's: no lookahead, no backreferences)`;
  }
}
