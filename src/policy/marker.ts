export const REDACTED = "[REDACTED]";

/** Reports that the characters from `start` up to `end` are secret. */
export type Mark = (start: number, end: number) => void;

/** Reports each secret that it finds in a text. */
export type Finder = (text: string, mark: Mark) => void;

/** Builds a finder that marks every match of these expressions, which must have the `g` flag. */
export function matchesOf(...expressions: RegExp[]): Finder {
  return (text, mark) => {
    for (const expression of expressions) {
      for (let match = matchAt(expression, text, 0); match; match = expression.exec(text)) {
        // If a secret starts before the match, as an email address does before its `@`, the
        // expression captures that earlier part as its first group, in a lookbehind.
        mark(match.index - (match[1]?.length ?? 0), match.index + match[0].length);
      }
    }
  };
}

/**
 * Runs an expression from this position. With the `y` flag it must match exactly there, and with
 * `g` it finds the first match from there on.
 */
export function matchAt(expression: RegExp, text: string, at: number): RegExpExecArray | null {
  expression.lastIndex = at;
  return expression.exec(text);
}

export function backslashesBefore(text: string, at: number): number {
  let start = at;
  while (text[start - 1] === "\\") start--;
  return at - start;
}
