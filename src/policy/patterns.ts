import { RE2JS } from "re2js";
import { TAIL_CHARS } from "./cut-text.ts";
import type { Finder } from "./marker.ts";
import { replaceEach } from "./splicer.ts";

/** One kind of secret that is known by its own text. */
export interface PatternRule {
  find: Finder;
  /** Finds, in the source of a JSON text, secrets that reach over several of its strings. */
  findAcrossJson?: Finder;
  /** Where a secret starts that the end of the text has cut short, or -1. */
  startOfCutMatch(text: string, isCut: () => boolean): number;
}

const FLAGS = RE2JS.LOOKBEHINDS | RE2JS.CASE_INSENSITIVE | RE2JS.MULTILINE;

/** The parts of an RE2 pattern. The first group holds those that match nothing themselves. */
const SYNTAX =
  /(\(\?(?:P?<\w+>|<[=!]|[a-zA-Z-]*[:)])|\{\d+(?:,\d*)?\}|[()|*+?])|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)|./gsu;
const QUOTED = /\\Q(.*?)(?:\\E|$)|\\./gs;

/** Less than this says too little to be worth a whole text's last word. */
const TELLING_START = /^(?=.*[\d@_-]).{6}/s;

/** A rule for a pattern of the policy's own. */
export function patternRule(source: string): PatternRule {
  const plain = source.replace(QUOTED, (whole, quoted?: string) =>
    quoted === undefined ? whole : RE2JS.quote(quoted),
  );
  const find = finderOf(RE2JS.compile(source, FLAGS));
  const isAnchored = plain.match(SYNTAX)?.some((part) => part === "^" || part === "$");
  // With each character allowed to be the end of the text, the pattern matches any start of a match.
  const cuttable = plain.replace(SYNTAX, (part, structure) => structure ?? `(?:${part}|\\z)`);
  const starts = RE2JS.compile(`(?:${cuttable})\\z`, FLAGS);
  return {
    find(text, mark) {
      find(text, mark);
      // `^` and `$` hold at the ends of a string in JSON, so they must where the JSON is broken too.
      if (isAnchored && /["']/.test(text))
        find(replaceEach(replaceEach(text, '"', "\n"), "'", "\n"), mark);
    },
    // Any other pattern, such as `key=\S+`, would run on from its string into the next ones.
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
 * RE2 finds one match in linear time, but a pattern such as `a.*z|a` reads to the end of the text
 * for each one. So what it reads is counted, and past this many readings the rest is removed.
 */
const MAX_READINGS = 64;

function finderOf(expression: RE2JS): Finder {
  return (text, mark) => {
    if (!expression.test(text)) return;
    const metered = new MeteredText(text);
    const matcher = expression.matcher(metered as unknown as string);
    while (matcher.find()) {
      if (metered.read > MAX_READINGS * text.length) return mark(matcher.start(), text.length);
      mark(matcher.start(), matcher.end());
    }
  };
}

/** A string that counts the characters read through the two methods that RE2JS uses. */
class MeteredText extends String {
  read = 0;

  constructor(private readonly text: string) {
    super(text);
  }

  override charCodeAt(at: number): number {
    this.read++;
    return this.text.charCodeAt(at);
  }

  override indexOf(wanted: string, from = 0): number {
    const at = this.text.indexOf(wanted, from);
    this.read += (at < 0 ? this.text.length : at) - from;
    return at;
  }
}
