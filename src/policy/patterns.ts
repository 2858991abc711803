import { RE2JS } from "re2js";
import { TAIL_CHARS } from "./cut-text.ts";
import type { Finder } from "./marker.ts";
import { replaceEach } from "./splicer.ts";

/** Finds one kind of secret by what it looks like, whatever key it is under. */
export interface PatternRule {
  find: Finder;
  /** Finds, in the source of a JSON text, secrets that reach over several of its strings. */
  findAcrossJson?: Finder;
  /** If the text ends partway through a secret, returns where that secret starts. Otherwise -1. */
  startOfCutMatch(text: string, isCut: () => boolean): number;
}

const FLAGS = RE2JS.LOOKBEHINDS | RE2JS.CASE_INSENSITIVE | RE2JS.MULTILINE;

/**
 * Splits an RE2 pattern into its parts. The first group captures the parts that only give it
 * structure: brackets, `|` and repeats. Each other part is a character, a class or an anchor.
 */
const SYNTAX =
  /(\(\?(?:P?<\w+>|<[=!]|[a-zA-Z-]*[:)])|\{\d+(?:,\d*)?\}|[()|*+?])|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)|./gsu;
const QUOTED = /\\Q(.*?)(?:\\E|$)|\\./gs;

/**
 * The start of a match counts as a cut secret only if it has at least six characters, including a
 * digit, `@`, `_` or `-`. With less, the ordinary last word of a text would often be removed.
 */
const TELLING_START = /^(?=.*[\d@_-]).{6}/s;

/** Compiles one of the regular expressions that the user listed in the policy. */
export function patternRule(source: string): PatternRule {
  const plain = source.replace(QUOTED, (whole, quoted?: string) =>
    quoted === undefined ? whole : RE2JS.quote(quoted),
  );
  const find = finderOf(RE2JS.compile(source, FLAGS));
  const isAnchored = plain.match(SYNTAX)?.some((part) => part === "^" || part === "$");
  // Letting each part of the pattern also match the end of the text (`\z`) gives a pattern that
  // matches any beginning of a secret.
  const cuttable = plain.replace(SYNTAX, (part, structure) => structure ?? `(?:${part}|\\z)`);
  const starts = RE2JS.compile(`(?:${cuttable})\\z`, FLAGS);
  return {
    find(text, mark) {
      find(text, mark);
      // In valid JSON, each string is searched alone, so `^` and `$` match at its ends. To get the
      // same result in broken JSON, search again with each quote turned into a line break.
      if (isAnchored && /["']/.test(text))
        find(replaceEach(replaceEach(text, '"', "\n"), "'", "\n"), mark);
    },
    // Only a pattern with a quote in it is tried across strings. Any other, such as `key=\S+`,
    // would run on from its own string into the following ones.
    findAcrossJson: source.includes('"') ? find : undefined,
    startOfCutMatch(text, isCut) {
      if (!isCut()) return -1;
      const tail = text.slice(-TAIL_CHARS);
      const matcher = starts.matcher(tail);
      const found = matcher.find() ? tail.slice(matcher.start()) : "";
      return TELLING_START.test(found) ? text.length - found.length : -1;
    },
  };
}

/**
 * RE2 finds one match in linear time, but finding all matches can be quadratic: `a.*z|a` reads to
 * the end of the text for each one. So we count the characters that it reads. After this many times
 * the length of the text, the rest is redacted without being searched.
 */
const MAX_READINGS = 64;

function finderOf(expression: RE2JS): Finder {
  return (text, mark) => {
    if (!expression.test(text)) return;
    const metered = meter(text);
    const matcher = expression.matcher(metered);
    while (matcher.find()) {
      if (metered.read > MAX_READINGS * text.length) return mark(matcher.start(), text.length);
      mark(matcher.start(), matcher.end());
    }
  };
}

/**
 * Makes a string that counts the characters read through the two methods that RE2JS uses. It must not
 * be a subclass of `String`: declaring one makes V8 slow at every method of every string.
 */
function meter(text: string): string & { read: number } {
  const metered = Object.assign(new String(text) as string, {
    read: 0,
    charCodeAt(at: number): number {
      metered.read++;
      return text.charCodeAt(at);
    },
    indexOf(wanted: string, from = 0): number {
      const at = text.indexOf(wanted, from);
      metered.read += (at < 0 ? text.length : at) - from;
      return at;
    },
  });
  return metered;
}
