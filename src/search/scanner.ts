import type { Fault } from "../model/fault.ts";
import { invalidAt, numberIn, type Source, type Word } from "./syntax.ts";

// As in MLflow, a quote that is doubled or follows a backslash does not end a string, and nothing
// is unescaped: a regular expression keeps its backslashes.
const STRING = /'(?:''|\\'|[^'])*'|"(?:""|\\"|[^"])*"/y;
const NAME_PART = /`[^`]*`|(?<=\.)(?:'[^']*'|"[^"]*")|[^\s=!<>(),'"`‘’“”]+/y;
const BARE = /[^\s=!<>(),'"`]+/y;
const SPACE = /\s*/y;
const ENDS_WORD = /^[\s=!<>(),'"`]?$/;

/** Reads the words of a filter or an ordering, skipping the space between them. */
export class Scanner {
  private at = 0;

  constructor(private readonly source: Source) {
    this.match(SPACE);
  }

  get atEnd(): boolean {
    return this.at === this.source.text.length;
  }

  /** Consumes a symbol, or a keyword in any case, if it comes next. */
  take(expected: string): boolean {
    const end = this.at + expected.length;
    const { text } = this.source;
    if (text.slice(this.at, end).toUpperCase() !== expected) return false;
    if (/\w/.test(expected) && !ENDS_WORD.test(text.charAt(end))) return false;
    this.at = end;
    this.match(SPACE);
    return true;
  }

  expect(expected: string): void {
    if (!this.take(expected)) throw this.fail(`expected ${expected}`);
  }

  /** A dotted name, any part of which may be quoted. */
  name(): Word {
    const { at } = this;
    let text = "";
    for (let part = this.match(NAME_PART); part !== undefined; part = this.match(NAME_PART)) {
      text += /^[`'"]/.test(part) ? part.slice(1, -1) : part;
    }
    if (text === "") throw this.fail("expected a field, such as status or tag.<key>", at);
    return this.word(text, at);
  }

  /** A quoted string, a number, `true` or `false`. */
  value(): Word {
    const { at } = this;
    const quoted = this.match(STRING);
    if (quoted !== undefined) return this.word(quoted.slice(1, -1), at);
    const bare = this.match(BARE) ?? "";
    if (numberIn(bare) !== undefined) return this.word(bare, at);
    if (/^(?:true|false)$/i.test(bare)) return this.word(bare.toLowerCase(), at);
    const first = this.source.text.charAt(at);
    if (/['"]/.test(first)) throw this.fail("this string has no closing quote", at);
    if (/[‘’“”]/.test(first)) throw this.fail("use straight quotes, not curly ones", at);
    throw this.fail("expected a value: a number, or text in quotes", at);
  }

  fail(problem: string, at = this.at): Fault {
    return invalidAt({ source: this.source, at }, problem);
  }

  private word(text: string, at: number): Word {
    this.match(SPACE);
    return { text, source: this.source, at };
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const [found] = pattern.exec(this.source.text) ?? [];
    this.at += found?.length ?? 0;
    return found;
  }
}
