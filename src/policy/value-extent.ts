import type { Unescaped } from "./escapes.ts";
import { backslashesBefore, matchAt } from "./marker.ts";

// Finds where a secret's value ends, in text of no known format. In doubt, each rule takes the
// longer value, since removing too much is safer than leaking. A value whose quote or bracket is
// never closed runs to the end of the text.

export type Extent = [start: number, end: number];

/** Matches the space before a value. It includes plus signs, which is how a web form sends spaces. */
const GAP = /(?:\*\*(?=\s))?[\s+]*/y;
const OPENING_QUOTES = /[bruf]{0,2}("{1,3}|'{1,3}|`{1,3})/iy;
const AFTER_VALUE = /$|[\s,;:)\]}>&/.\\<"'`]/y;
/** Matches from the end of a string into the next one that is joined to it, as in `"a" + b + "c"`. */
const JOINED =
  /\s{0,80}(?:\+|\|\||\s\.\s|\\\r?\n)\s{0,80}(?:[\w.()]{1,80} ?\+\s{0,80}){0,4}[bruf]?["'`]/y;
/** Matches a here-document of a shell, Terraform, Ruby or PHP, up to the word that ends it. */
const HEREDOC =
  /(?:"?\$\(cat )?<<[-~<]? ?["']?(\w{1,40})["']?\r?\n[\s\S]*?(?:^[ \t]{0,80}\1(?=$|[;)"'])|(?![\s\S]))/my;
const AFTER_EMPTY_STRING = /$|[\s,;)\]}>]/y;
const QUOTED_KEY = /(?<=["'] ?:)/y;
const JSON_LITERAL = /(?:-?\d[\d.e+-]{0,40}|true|false|null|none)(?=\s{0,80}[,}\])])/iy;
const BRACKET_OR_QUOTE = /[[\]{}()"']/g;
const LINE_END = /[\r\n]|$/g;
const LINE_OR_PARAMETER_END = /[\r\n]|&[\w.%[\]-]{1,100}=|$/g;
const MAX_GAP = 1000;
const NEXT_LINE = new RegExp(String.raw`\s{0,${MAX_GAP}}`, "y");
const INDENT_OF_LINE = /(?<=(?:^|\n)([ \t-]{0,200})(?![ \t-])[^\n]{0,300})/y;

/** Finds the extent of the value that follows a separator, which ends at `separatorEnd`. */
export function valueExtent(view: Unescaped, separatorEnd: number): Extent {
  const start = separatorEnd + (matchAt(GAP, view.text, separatorEnd)?.[0].length ?? 0);
  const extent = extentByFirstCharacter(view, separatorEnd, start);
  // In `password=%22a%22b` the escaped quotes may be part of the password, so they must not end it.
  const mayBeBare =
    view.text[separatorEnd - 1] === "=" && isEscapedApart(view, start, separatorEnd);
  return mayBeBare ? [start, Math.max(extent[1], endOfLines(view, separatorEnd, start))] : extent;
}

/**
 * Whether the character at `at` was escaped in a different layer from the separator. If so, it is
 * probably data within the value, and not syntax around it.
 */
function isEscapedApart(view: Unescaped, at: number, separatorEnd: number): boolean {
  const layer = view.layerOf(at);
  return layer > 0 && layer !== view.layerOf(separatorEnd - 1);
}

function extentByFirstCharacter(view: Unescaped, separatorEnd: number, start: number): Extent {
  const { text } = view;
  const heredoc = matchAt(HEREDOC, text, start);
  if (heredoc) return [start, start + heredoc[0].length];
  const opening = matchAt(OPENING_QUOTES, text, start);
  if (opening) {
    const most = (opening[1] as string).length;
    const first = start + opening[0].length - most;
    let count = 1;
    while (count < most && view.spelling(first + count) === view.spelling(first)) count++;
    // Two quotes are an empty string, unless they are how CSV writes one quote.
    if (count === 2 && matchAt(AFTER_EMPTY_STRING, text, first + 2)) count = 1;
    let end = closingQuote(view, first + count, count);
    let joined = matchAt(JOINED, text, end + count);
    for (; joined; joined = matchAt(JOINED, text, end + 1)) {
      end = closingQuote(view, joined.index + joined[0].length, 1);
    }
    return [first + count, end];
  }
  if ("[{(".includes(text[start] ?? " ")) {
    const end = closingBracket(view, start);
    return [start, matchAt(AFTER_VALUE, text, end) ? end : endOfLines(view, separatorEnd, end)];
  }
  const literal = matchAt(QUOTED_KEY, text, separatorEnd) && matchAt(JSON_LITERAL, text, start);
  return [start, literal ? start + literal[0].length : endOfLines(view, separatorEnd, start)];
}

/**
 * Finds the end of a string that was opened by `count` quotes, just before the position `inside`.
 */
function closingQuote(view: Unescaped, inside: number, count: number): number {
  const { text } = view;
  const quote = text[inside - 1] as string;
  // Only a quote that is spelled like the opening one can close the string. A quote that was
  // escaped differently belongs to another layer.
  const spelling = view.spelling(inside - 1);
  const isQuote = (at: number): boolean => text[at] === quote && view.spelling(at) === spelling;
  for (let at = text.indexOf(quote, inside); at >= 0; at = text.indexOf(quote, at + 1)) {
    if (!isQuote(at) || backslashesBefore(text, at) % 2 === 1) continue;
    const first = at;
    while (isQuote(at + 1)) at++;
    const run = at + 1 - first;
    // YAML, SQL and CSV write a quote inside a string by doubling it.
    const closes = count === 1 ? run % 2 === 1 : run >= count;
    const isEnd = matchAt(AFTER_VALUE, text, at + 1) || matchAt(JOINED, text, at + 1);
    if (closes && isEnd) return at + 1 - count;
  }
  return text.length;
}

function closingBracket(view: Unescaped, start: number): number {
  const { text } = view;
  let depth = 0;
  for (let at = start; ; at++) {
    const found = matchAt(BRACKET_OR_QUOTE, text, at);
    if (found === null) return text.length;
    at = found.index;
    if ("[{(".includes(found[0])) depth++;
    else if ("]})".includes(found[0])) depth--;
    else if (text[at - 1] !== "\\") at = closingQuote(view, at + 1, 1);
    if (depth === 0) return at + 1;
  }
}

/**
 * Finds the end of an unquoted value. It may contain spaces, so it runs to the end of its line, or
 * to the next parameter of a query string. It also includes any following lines that are indented
 * deeper than its key, as in a YAML block or a folded header.
 */
function endOfLines(view: Unescaped, separatorEnd: number, from: number): number {
  const { text } = view;
  const ends = text[separatorEnd - 1] === "=" ? LINE_OR_PARAMETER_END : LINE_END;
  let end = matchAt(ends, text, from)?.index as number;
  // In `password=a%0Ab` the line break is part of the value.
  while (isEscapedApart(view, end, separatorEnd))
    end = matchAt(ends, text, end + 1)?.index as number;
  if (text[end] === "&") return end;
  const keyIndent = matchAt(INDENT_OF_LINE, text, separatorEnd)?.[1]?.length ?? 0;
  // YAML lets the items of a list stand at their key's own indent.
  const isList = text[from] === "-" && text.slice(separatorEnd, from).includes("\n");
  for (;;) {
    const gap = matchAt(NEXT_LINE, text, end)?.[0] as string;
    const next = end + gap.length;
    const indent = gap.length - 1 - Math.max(gap.lastIndexOf("\n"), gap.lastIndexOf("\r"));
    const continues =
      indent > keyIndent ||
      gap.length === MAX_GAP ||
      text[end - 1] === "\\" ||
      (isList && text[next] === "-");
    if (next === text.length || !continues) return end;
    end = matchAt(LINE_END, text, next)?.index as number;
  }
}
