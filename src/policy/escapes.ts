import { MiB } from "../model/limits.ts";
import { replaceEach, Splicer } from "./splicer.ts";

const MAX_LAYERS = 16;
const MAX_UNESCAPED_CHARS = 64 * MiB;

/**
 * Whether a text has too many layers of escapes to search, as with JSON in a URL in JSON, and so
 * on. Each layer costs a copy and a search, so past these limits the whole text is redacted
 * instead.
 */
export function isTooDeep(layers: number, text: string): boolean {
  return layers > MAX_LAYERS || layers * text.length > MAX_UNESCAPED_CHARS;
}

// biome-ignore format: A table reads better than a line for each name.
const ENTITIES = new Map(Object.entries({
  quot: '"', apos: "'", amp: "&", lt: "<", gt: ">", nbsp: " ", tab: "\t", newline: "\n",
  commat: "@", period: ".", comma: ",", colon: ":", semi: ";", equals: "=", plus: "+", num: "#",
  sol: "/", bsol: "\\", lowbar: "_", hyphen: "-", dash: "-", percnt: "%", quest: "?", excl: "!",
  dollar: "$", ast: "*", lpar: "(", rpar: ")", lsqb: "[", rsqb: "]", lbrack: "[", rbrack: "]",
  lcub: "{", rcub: "}", lbrace: "{", rbrace: "}", szlig: "ß", oslash: "ø", aelig: "æ",
}));
// biome-ignore format: As above.
const ACCENTS = new Map(Object.entries({
  grave: "\u0300", acute: "\u0301", circ: "\u0302", tilde: "\u0303", uml: "\u0308",
  ring: "\u030a", caron: "\u030c", cedil: "\u0327",
}));
const CONTROLS: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };

/**
 * A pattern for one character written as UTF-8 bytes in hex, such as `%C3%A9` for the prefix `%`.
 */
function utf8Escape(prefix: string): string {
  const next = String.raw`(?:${prefix}[89ab][\da-f])`;
  return String.raw`${prefix}(?:[cd][\da-f]${next}|e[\da-f]${next}{2}|f[0-4]${next}{3}|[\da-f]{2})`;
}

const WEB_ESCAPE = new RegExp(
  String.raw`${utf8Escape("%")}|%u[\da-f]{4}|&#(?:x[\da-f]{1,8}|\d{1,8});?|&(?:${[
    ...ENTITIES.keys(),
    `[a-z](?:${[...ACCENTS.keys()].join("|")})`,
  ].join("|")});`,
  "gi",
);
const BACKSLASH_ESCAPE = new RegExp(
  String.raw`${utf8Escape(String.raw`\\x`)}|\\(?:u000[\da-f]{5}(?<=\\U.{8})|u[\da-f]{4}|u\{[\da-f]{1,6}\}|[nrtbf"'\\/@._-])`,
  "gi",
);
/** Matches a terminal's colour and cursor codes, which may stand anywhere, even within a word. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: They start with one.
const TERMINAL_CODE = /(?:\x1b|\\033|\\e)(?:\[[\d;:?]{0,40}[A-Za-z]|\(B)/g;

function characterOf(code: number): string {
  return code <= 0x10ffff ? String.fromCodePoint(code) : "\ufffd";
}

function decode(spelling: string): string {
  const second = spelling[1] as string;
  if (spelling.length === 2) return CONTROLS[second] ?? second;
  if (second === "#") return characterOf(Number(`0${spelling.slice(2).replace(";", "")}`));
  if (spelling[0] === "&") {
    const name = spelling.slice(1, -1).toLowerCase();
    return ENTITIES.get(name) ?? (second + ACCENTS.get(name.slice(1))).normalize();
  }
  const hex = spelling.replace(/[^\da-f]/gi, "");
  const isOneCode = hex.length === 2 || second === "u" || second === "U";
  return isOneCode ? characterOf(Number.parseInt(hex, 16)) : Buffer.from(hex, "hex").toString();
}

type Layer = { ends: Int32Array; isInvisible: boolean };

/**
 * A text with some layers of escapes undone. It remembers where each character stood in the
 * original, so that a secret that is found here can be removed there.
 */
export class Unescaped {
  /**
   * `layers` has an item for each layer that was undone. Its `ends` holds two numbers for each
   * escape: the position of its end after it was undone, and the position of its end before.
   */
  constructor(
    readonly text: string,
    private readonly layers: Layer[] = [],
    private readonly original = text,
  ) {}

  /** The same text with one more layer undone, or undefined if it has no escapes. */
  next(): Unescaped | undefined {
    // Backslashes come last because HTML leaves them as they are: in `\&quot;` the backslash
    // belongs to the layer beneath the entity.
    return (
      this.without(TERMINAL_CODE) ?? this.without(WEB_ESCAPE) ?? this.without(BACKSLASH_ESCAPE)
    );
  }

  /**
   * The same text with a space for each plus sign, as a web form means it. Undefined if it has no
   * plus sign.
   */
  spaced(): Unescaped | undefined {
    const { text, layers, original } = this;
    return text.includes("+")
      ? new Unescaped(replaceEach(text, "+", " "), layers, original)
      : undefined;
  }

  /** Converts a stretch of this text to the same stretch of the original text. */
  origin(start: number, end: number): [start: number, end: number] {
    return [this.layers.reduceRight(placeBefore, start), this.layers.reduceRight(endBefore, end)];
  }

  /** How the original text spells the character at this place. */
  spelling(at: number): string {
    return this.original.slice(...this.origin(at, at + 1)).replace(TERMINAL_CODE, "");
  }

  /** The last layer in which the character at this place was an escape, or 0 if it never was. */
  layerOf(at: number): number {
    let place = at;
    for (let layer = this.layers.length; layer > 0; layer--) {
      const undone = this.layers[layer - 1] as Layer;
      const before = placeBefore(place, undone);
      if (endBefore(place + 1, undone) - before > 1) return layer;
      place = before;
    }
    return 0;
  }

  private without(escapes: RegExp): Unescaped | undefined {
    escapes.lastIndex = 0;
    let match = escapes.exec(this.text);
    if (match === null) return undefined;
    const isInvisible = escapes === TERMINAL_CODE;
    const splicer = new Splicer(this.text);
    let ends = new Int32Array(16);
    let count = 0;
    for (let saved = 0; match; match = escapes.exec(this.text)) {
      const character = isInvisible ? "" : decode(match[0]);
      splicer.replace(match.index, escapes.lastIndex, character);
      saved += match[0].length - character.length;
      if (count === ends.length) {
        const full = ends;
        ends = new Int32Array(count * 2);
        ends.set(full);
      }
      ends[count++] = escapes.lastIndex - saved;
      ends[count++] = escapes.lastIndex;
    }
    const layer = { ends: ends.subarray(0, count), isInvisible };
    return new Unescaped(splicer.finish(), [...this.layers, layer], this.original);
  }
}

/** Works like `placeBefore` for the end of a stretch, which leaves out a terminal code after it. */
function endBefore(end: number, layer: Layer): number {
  return layer.isInvisible ? placeBefore(end - 1, layer) + 1 : placeBefore(end, layer);
}

/**
 * Converts a position to what it was before one layer of escapes was undone. A binary search finds
 * the last escape that ends at or before it, and the distance from that escape is unchanged.
 */
function placeBefore(at: number, { ends }: Layer): number {
  let low = 0;
  for (let high = ends.length / 2; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((ends[middle * 2] as number) <= at) low = middle + 1;
    else high = middle;
  }
  return low === 0 ? at : at - (ends[low * 2 - 2] as number) + (ends[low * 2 - 1] as number);
}
