// An SDK's length limit can cut a secret in two, so that its pattern does not match the half that
// is sent. OTLP does not say whether a value was cut, and many whole texts end in something that
// could be the start of a secret. So this file looks for signs that a text was cut.

/** A secret that was cut off is looked for in this many characters at the end of a text. */
export const TAIL_CHARS = 256;

/** A shorter text with a round length is more likely an ID or a hash than a text that was cut. */
const SHORTEST_LIMIT = 100;
const ELLIPSIS = /(?:\.\.\.|…)(?: ?[[(<]?truncated.{0,30})?$| ?[[(<]truncated.{0,30}$/i;
const HALF_AN_ESCAPE = /(?:\\(?:[ux][\da-f]{0,3})?|%[\da-f]?|&#?\w{0,7}|\ufffd)$/i;

/** The length of a text without what a cut leaves at its end: an ellipsis, or half of an escape. */
export function lengthBeforeCut(text: string): number {
  const tail = text.slice(-50);
  return text.length - tail.length + tail.replace(ELLIPSIS, "").replace(HALF_AN_ESCAPE, "").length;
}

export function looksCut(text: string): boolean {
  if (ELLIPSIS.test(text.slice(-50)) || countOf(/\{/g, text) > countOf(/\}/g, text)) return true;
  if (text.length < SHORTEST_LIMIT) return false;
  // JavaScript and Java count UTF-16 units, and Python and Go count characters.
  return isUsualLimit(text.length) || isUsualLimit(text.length - countOf(/[\ud800-\udbff]/g, text));
}

/** Whether a length is one that people choose as a limit, such as 250, 1,024 or 4,095. */
function isUsualLimit(length: number): boolean {
  return length % 50 === 0 || length % 64 === 0 || (length & (length + 1)) === 0;
}

function countOf(expression: RegExp, text: string): number {
  let count = 0;
  while (expression.test(text)) count++;
  return count;
}
