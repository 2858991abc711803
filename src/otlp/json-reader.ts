export type JsonKind = "object" | "array" | "string" | "literal";

/** Its message gives a position and never quotes the text, which may be span content. */
export class JsonSyntaxError extends Error {}

// NaN and the infinities are not JSON, but Python writes them.
const LITERAL = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null|NaN|-?Infinity/y;
const BACKSLASH = 0x5c;

/**
 * Reads JSON a token at a time. `JSON.parse` would round 64-bit integers, confuse `1.0` with `1`,
 * reorder numeric keys, and build a tree several times the size of a 16 MiB body.
 */
export class JsonReader {
  private at = 0;

  /** `firstLine` is the number of the text's first line, if it is a part of a file. */
  constructor(
    private readonly text: string,
    private readonly firstLine = 1,
  ) {}

  atEnd(): boolean {
    return this.peekChar() === undefined;
  }

  peek(): JsonKind {
    const char = this.peekChar();
    if (char === '"') return "string";
    if (char === "{") return "object";
    return char === "[" ? "array" : "literal";
  }

  /** Consumes a `null`, if that is the next value. */
  takeNull(): boolean {
    return this.peekChar() === "n" && this.literal() === "null";
  }

  /** `readMember` must consume the member's value. */
  object(readMember: (key: string) => void): void {
    this.sequence("{", "}", () => {
      const key = this.string();
      this.expect(":");
      readMember(key);
    });
  }

  array(readItem: (index: number) => void): void {
    this.sequence("[", "]", readItem);
  }

  string(): string {
    this.expect('"');
    const start = this.at - 1;
    let end = start;
    do {
      end = this.text.indexOf('"', end + 1);
      if (end < 0) throw this.expected("the end of the string that starts");
    } while (this.isEscaped(end));
    try {
      const value: string = JSON.parse(this.text.slice(start, end + 1));
      this.at = end + 1;
      return value;
    } catch {
      throw this.expected("valid escapes and no raw control characters in the string");
    }
  }

  /** The source text of a number, `true`, `false` or `null`. */
  literal(): string {
    this.peekChar();
    LITERAL.lastIndex = this.at;
    if (!LITERAL.test(this.text)) throw this.expected("a value");
    const source = this.text.slice(this.at, LITERAL.lastIndex);
    this.at = LITERAL.lastIndex;
    return source;
  }

  expected(what: string): JsonSyntaxError {
    let line = this.firstLine;
    let lineStart = 0;
    for (let at = 0; at < this.at; at++) {
      if (this.text[at] !== "\n") continue;
      line++;
      lineStart = at + 1;
    }
    return new JsonSyntaxError(
      `expected ${what} at line ${line}, column ${this.at - lineStart + 1}`,
    );
  }

  private sequence(open: string, close: string, readItem: (index: number) => void): void {
    this.expect(open);
    if (this.take(close)) return;
    let index = 0;
    do readItem(index++);
    while (this.take(","));
    this.expect(close);
  }

  private isEscaped(quoteAt: number): boolean {
    let before = quoteAt - 1;
    while (this.text.charCodeAt(before) === BACKSLASH) before--;
    return (quoteAt - before) % 2 === 0;
  }

  private peekChar(): string | undefined {
    let char = this.text[this.at];
    while (char === " " || char === "\n" || char === "\r" || char === "\t") {
      char = this.text[++this.at];
    }
    return char;
  }

  private take(char: string): boolean {
    const found = this.peekChar() === char;
    if (found) this.at++;
    return found;
  }

  private expect(char: string): void {
    if (!this.take(char)) throw this.expected(`'${char}'`);
  }
}
