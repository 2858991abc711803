import { backslashesBefore, matchAt } from "./marker.ts";

export type Token = "key" | "string" | "literal" | "open" | "close";

/**
 * Thrown in place of an `Error`, since making a stack trace for every text that is not JSON is
 * slow.
 */
export const NOT_JSON = Symbol("not JSON");

// NaN and the infinities are not JSON, but Python writes them.
const LITERAL = /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|NaN|-?Infinity/y;
const CUT_LITERAL = /(?:t|tr|tru|f|fa|fal|fals|n|nu|nul|-)$/y;
/**
 * Finds a backslash or a control character. A string without either can be used as it stands. Any
 * other goes through `JSON.parse`, which undoes the escapes and refuses control characters.
 */
const NEEDS_PARSING = /[^ -[\]-\uffff]/;
const HALF_AN_ESCAPE = /\\(?:u[\da-fA-F]{0,3})?$/;

/**
 * Reads the tokens of JSON or JSON lines, even if the text is cut off. Unlike `JsonReader`, it
 * gives the position of each token and accepts any depth of nesting. It does not fully validate the
 * text. It checks only that values are separated, which is enough to tell keys from strings.
 */
export class JsonTokens {
  start = 0;
  end = 0;
  /** Where the current string ends. For a key this is before `end`, which includes the colon. */
  stringEnd = 0;
  depth = 0;
  /** Whether the text ends within the current token. */
  isCut = false;
  private needsSeparator = false;

  constructor(private readonly text: string) {}

  /** Moves to the next token and returns its kind, or undefined at the end of the text. */
  next(): Token | undefined {
    const { text } = this;
    let at = this.afterSpace(this.end);
    if (this.needsSeparator && text[at] === ",") {
      this.needsSeparator = false;
      at = this.afterSpace(at + 1);
    }
    const char = text[at];
    if (char === undefined) return undefined;
    this.start = at;
    this.end = at + 1;
    if (char === "}" || char === "]") {
      this.needsSeparator = --this.depth !== 0;
      return "close";
    }
    if (this.needsSeparator) throw NOT_JSON;
    if (char === "{" || char === "[") {
      this.depth++;
      return "open";
    }
    this.needsSeparator = true;
    return char === '"' ? this.readString() : this.readLiteral();
  }

  /** Moves to the last token of the value that the current token starts. */
  skipValue(token: Token): void {
    if (token !== "open") return;
    const { depth } = this;
    while (this.depth >= depth) {
      if (this.next() !== undefined) continue;
      this.end = this.text.length;
      return;
    }
  }

  /** The text of the current string or key, with its escapes undone. */
  string(): string {
    let source = this.text.slice(this.start + 1, this.isCut ? this.end : this.stringEnd - 1);
    if (!NEEDS_PARSING.test(source)) return source;
    const half = this.isCut ? HALF_AN_ESCAPE.exec(source) : null;
    if (half && backslashesBefore(source, half.index) % 2 === 0) {
      source = source.slice(0, half.index);
    }
    try {
      return JSON.parse(`"${source}"`);
    } catch {
      throw NOT_JSON;
    }
  }

  private readString(): Token {
    const { text } = this;
    let quote = text.indexOf('"', this.start + 1);
    while (quote >= 0 && backslashesBefore(text, quote) % 2 === 1) {
      quote = text.indexOf('"', quote + 1);
    }
    this.isCut = quote < 0;
    this.stringEnd = this.isCut ? text.length : quote + 1;
    const after = this.afterSpace(this.stringEnd);
    const isKey = text[after] === ":";
    this.end = isKey ? after + 1 : this.stringEnd;
    this.needsSeparator = !isKey;
    return isKey ? "key" : "string";
  }

  private readLiteral(): Token {
    const { text, start } = this;
    const literal = matchAt(LITERAL, text, start) ?? matchAt(CUT_LITERAL, text, start);
    if (literal === null) throw NOT_JSON;
    this.end = start + literal[0].length;
    this.isCut = this.end === text.length && this.depth > 0;
    return "literal";
  }

  private afterSpace(from: number): number {
    let at = from;
    while (this.text.charCodeAt(at) <= 0x20) at++;
    return at;
  }
}
