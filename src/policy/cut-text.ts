// A length limit can cut a secret so that its pattern fails. Nothing in OTLP says that a value was
// cut, and many whole texts end in something that could start a secret, so these signs decide.

/** How far from the end a cut secret is looked for. */
export const TAIL_CHARS = 256;

/** Shorter texts of a round length are mostly IDs and hashes. */
const SHORTEST_LIMIT = 100;
const ELLIPSIS = /(?:\.\.\.|…)(?: ?[[(<]?truncated.{0,30})?$| ?[[(<]truncated.{0,30}$/i;
const HALF_AN_ESCAPE = /(?:\\(?:[ux][\da-f]{0,3})?|%[\da-f]?|&#?\w{0,7}|\ufffd)$/i;

/** The length of a text without the ellipsis or the half of an escape that a cut leaves. */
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

/** Such as 250, 1,024 and 4,095. */
function isUsualLimit(length: number): boolean {
  return length % 50 === 0 || length % 64 === 0 || (length & (length + 1)) === 0;
}

function countOf(expression: RegExp, text: string): number {
  let count = 0;
  while (expression.test(text)) count++;
  return count;
}
