// Finds where JSON values start and end without parsing them. That works on a file that is larger
// than a string can be, and gets past a value that is not valid.

const code = (char: string): number => char.charCodeAt(0);

export const OPEN_OBJECT = code("{");
export const OPEN_LIST = code("[");
export const CLOSE_LIST = code("]");
export const COMMA = code(",");
const CLOSE_OBJECT = code("}");
const QUOTE = code('"');
const BACKSLASH = code("\\");
const SPACE = code(" ");
const WHITESPACE = [SPACE, code("\n"), code("\r"), code("\t")];

export function skipWhitespace(bytes: Buffer, from: number): number {
  let at = from;
  while (WHITESPACE.includes(bytes[at] as number)) at++;
  return at;
}

/** The end of the object or list that opens at `start`, or of the bytes if it does not close. */
export function endOfTree(bytes: Buffer, start: number): number {
  for (let at = start, depth = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) at = closingQuote(bytes, at);
    else if (byte === OPEN_OBJECT || byte === OPEN_LIST) depth++;
    else if ((byte === CLOSE_OBJECT || byte === CLOSE_LIST) && --depth === 0) return at + 1;
  }
  return bytes.length;
}

/** Yields the members of the object, or the items of the list, that opens at the first byte. */
export function* partsOf(tree: Buffer): Generator<Buffer> {
  let start = skipWhitespace(tree, 1);
  for (let at = start; at < tree.length; at++) {
    const byte = tree[at];
    if (byte === QUOTE) at = closingQuote(tree, at);
    else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      // An object or a list ends the part that it is in, so a missing comma after it does no harm.
      at = endOfTree(tree, at) - 1;
      yield tree.subarray(start, at + 1);
      start = skipWhitespace(tree, at + 1);
    } else if (byte === COMMA || byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      if (at > start) yield tree.subarray(start, at);
      start = skipWhitespace(tree, at + 1);
    }
  }
}

function closingQuote(bytes: Buffer, opening: number): number {
  let at = opening + 1;
  while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at;
}
