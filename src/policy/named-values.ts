import { Elements } from "./elements.ts";
import type { Unescaped } from "./escapes.ts";
import type { KeyRules } from "./key-rules.ts";
import { type Mark, matchAt } from "./marker.ts";
import { TextPairs } from "./text-pairs.ts";
import { type Extent, valueExtent } from "./value-extent.ts";

// Finds the values of secret keys in text of no known format, such as `password: hunter2` in a log.
// It starts from each mention of a key and looks only at the text around it, so a stray quote
// elsewhere in the text cannot mislead it.

const REST_OF_WORD = /[\p{L}\p{N}_.-]{0,250}/uy;

/**
 * A mention may be only part of a key. Each pair of expressions finds the rest of the key, before
 * and after the mention: as one word, in double or single quotes, or as a label that starts a line.
 */
const KEY_FORMS: [before: RegExp, after: RegExp][] = [
  [/(?<=([\p{L}\p{N}_.-]{0,250}))/uy, REST_OF_WORD],
  [/(?<="([^"\n]{0,250}))/y, /[^"\n\\]{0,250}(?=")/y],
  [/(?<='([^'\n]{0,250}))/y, /[^'\n\\]{0,250}(?=')/y],
  [
    /(?<=(?:^|\n)[ \t-]{0,80}((?:[\w.-]{1,40} ){0,2}[\w.-]{0,40}))/y,
    /[\w.-]{0,40}(?: [\w.()'@-]{1,40}){1,2}(?= ?[:=]\s)/y,
  ],
];

/**
 * Matches what usually separates a key from its value: any closing quotes, Markdown or indexes such
 * as `[0]`, a comment, and then `:`, `=`, `=>` or `:=`.
 */
const SEPARATOR =
  /(?:["'”’»`*\]]|\[[\w.-]{0,40}\]| ?\/\*[^*]{0,80}\*\/){0,20}[\s+]*(?:(?<=["'\s])(?:=>|:=|={2,3})|[=:：])/y;
/** The other ways to give a key a value, each as what must stand before the key and after it. */
const OTHER_SEPARATORS: [before: RegExp, after: RegExp][] = [
  // --password hunter2
  [/(?<=(?:^|\s))(?=--?\w)/y, /(?=[ \t])/y],
  // ["--password", "hunter2"]
  [/(?<=["'])(?=--\w)/y, /["'],/y],
  // ("password", "hunter2") and [["password", "hunter2"]]
  [/(?<=(?:\(|(?:\[|\],)[\s+]{0,80}\[)[\s+]{0,80}b?["'])/y, /["'],/y],
  // WITH PASSWORD 'hunter2' and setPassword("hunter2"). In `"Your password " + x` the quote ends a
  // string, so what follows the quote must look like the start of one.
  [/(?:)/y, /(?=(?: {1,9}|\(\s{0,80})[bEN]?(["'])[^\s,;:)\]}+\\"'][^\n]{0,200}?\1)/y],
  // ENV DB_PASSWORD hunter2
  [/(?<=\b(?:ENV|setenv|setx) {1,9})/y, /(?=[ \t])/y],
  // A row of two cells, between tabs or in Markdown, unless it is the head of a Markdown table.
  [/(?<=^|[\n"'])/y, /(?=\t[^\t\n]{1,500}(?:\n|$))/y],
  [
    /(?<=(?:^|[\n"'])\|[ *`]{0,80})/y,
    /[ *`]{0,80}\|(?=[^|\n]{1,500}\|(?![^|\n]{0,500}\||\s{1,9}\|[ :]{0,2}--))/y,
  ],
  // A part of a multipart form.
  [/(?<=\bname=")/iy, /"(?:\r?\n[\w-]{1,40}:.{0,200}){0,3}(?=\r?\n\r?\n)/y],
];

/** Looks back from a key to the `<` of its tag, in `<password>` or `<field name="password">`. */
const WITHIN_TAG = /(?<=(<(?:[\w.-]{1,40}:|[^<>]{1,200}\s(?:name|key|id)=["'])?))/iy;

/**
 * Values can overlap, so finding them all could take quadratic time. Once their lengths add up to
 * this many times the length of the text, the rest of the text is redacted without being searched.
 */
const MAX_READINGS = 16;

export function findNamedValues(view: Unescaped, keys: KeyRules, mark: Mark): void {
  const { text } = view;
  if (keys.mentions === undefined) return;
  const elements = new Elements(text);
  const pairs = new TextPairs(view, elements);
  let allowance = MAX_READINGS * text.length;
  let mention = matchAt(keys.mentions, text, 0);
  while (mention) {
    let next = mention.index + mention[0].length;
    for (const [start, end] of keysAround(text, mention.index, next)) {
      const key = text.slice(start, end);
      if (!keys.isSecret(key)) continue;
      for (const value of [
        ...valuesOf(view, elements, start, end),
        ...pairs.valuesOf(start, end),
      ]) {
        allowance -= value[1] - Math.min(value[0], end);
        if (allowance < 0) value[1] = text.length;
        if (!keys.spares(key, text.slice(...value))) mark(...value);
        if (allowance < 0) return;
      }
    }
    // Other mentions within this word would only lead to the same key.
    next += matchAt(REST_OF_WORD, text, next)?.[0].length ?? 0;
    mention = matchAt(keys.mentions, text, next);
  }
}

function keysAround(text: string, start: number, end: number): Extent[] {
  const found: Extent[] = [];
  for (const [before, after] of KEY_FORMS) {
    const tail = matchAt(after, text, end)?.[0];
    const head = tail === undefined ? undefined : matchAt(before, text, start)?.[1];
    if (head === undefined || tail === undefined) continue;
    const key: Extent = [start - head.length, end + tail.length];
    if (key[0] !== found[0]?.[0] || key[1] !== found[0][1]) found.push(key);
  }
  return found;
}

/** Returns every stretch of text that may be a value of the key between `start` and `end`. */
function valuesOf(view: Unescaped, elements: Elements, start: number, end: number): Extent[] {
  const { text } = view;
  const separators = [
    matchAt(SEPARATOR, text, end),
    ...OTHER_SEPARATORS.map(
      ([before, after]) => matchAt(before, text, start) && matchAt(after, text, end),
    ),
  ];
  const values = separators
    .filter((separator) => separator !== null)
    .map(([separator]) => valueExtent(view, end + separator.length));
  const tag = matchAt(WITHIN_TAG, text, start)?.[1];
  const content = tag && elements.contentAt(start - tag.length);
  return content ? [...values, content] : values;
}
