import { backslashesBefore, matchAt } from "./marker.ts";

export type Token = "key" | "string" | "literal" | "open" | "close";

/** Thrown as a value, since a stack trace for each text that is not JSON would be slow. */
export const NOT_JSON = Symbol("not JSON");

// NaN and the infinities are not JSON, but Python writes them.
const LITERAL = /-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|NaN|-?Infinity/y;
const CUT_LITERAL = /(?:t|tr|tru|f|fa|fal|fals|n|nu|nul|-)$/y;
/** A backslash, or a control character, which `JSON.parse` will refuse. */
const NEEDS_PARSING = /[^ -[\]-\uffff]/;
const HALF_AN_ESCAPE = /\\(?:u[\da-fA-F]{0,3})?$/;

/**
 * The tokens of JSON, of JSON lines, or of either cut off anywhere. Unlike `JsonReader` it says
 * where each token stands and follows any depth. It checks only that the tokens are separated,
 * which is enough to be sure of what is a string and what is a key.
 */
export class JsonTokens {
  start = 0;
  end = 0;
  /** A key's token includes its colon, and this is where its string ends. */
  stringEnd = 0;
  depth = 0;
  /** Whether the text ends within the current token. */
  isCut = false;
  private needsSeparator = false;

  constructor(private readonly text: string) {}

  /** Moves to the next token. Undefined at the end. */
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

  /** What the current string or key says. */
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
