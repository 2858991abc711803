export const REDACTED = "[REDACTED]";

/** Reports that the characters from `start` up to `end` are secret. */
export type Mark = (start: number, end: number) => void;

/** Reports each secret that it finds in a text. */
export type Finder = (text: string, mark: Mark) => void;

/** A finder for the matches of a global expression. */
export function matchesOf(...expressions: RegExp[]): Finder {
  return (text, mark) => {
    for (const expression of expressions) {
      for (let match = matchAt(expression, text, 0); match; match = expression.exec(text)) {
        // An expression that looks behind for the start of its secret captures that part first.
        mark(match.index - (match[1]?.length ?? 0), match.index + match[0].length);
      }
    }
  };
}

/** What a sticky expression matches at exactly this place. */
export function matchAt(expression: RegExp, text: string, at: number): RegExpExecArray | null {
  expression.lastIndex = at;
  return expression.exec(text);
}

export function backslashesBefore(text: string, at: number): number {
  let start = at;
  while (text[start - 1] === "\\") start--;
  return at - start;
}
