import type { Message } from "../otlp/messages.ts";
import { scalarsAsText } from "../otlp/scalars.ts";
import type { Comparison } from "./syntax.ts";

// A phrase is a piece of a searched text that shows in stored OTLP before that is decoded. Values
// are often JSON text, so it holds nothing that shapes JSON or that an encoder would escape.

/** JSON may hold the second kind, letters beyond ASCII, as `\u` escapes. */
const PHRASE =
  /[a-zA-Z0-9.@#-]+(?: [a-zA-Z0-9.@#-]+)*|(?:(?![\0-\x7f\u{10000}-\u{10ffff}])[\p{L}\p{M}])+/gu;

const MAX_PHRASES = 4;
const MAX_PHRASE_CHARS = 64;

export interface Phrase {
  text: string;
  ignoresCase: boolean;
}

/** False only for OTLP bytes that do not hold some text. */
export type BytesTest = (bytes: Buffer, message: Message) => boolean;

/** The longest few, longest first. */
export function phrasesIn(text: string, ignoresCase = false): Phrase[] {
  return (text.match(PHRASE) ?? [])
    .sort((a, b) => Buffer.byteLength(b) - Buffer.byteLength(a))
    .slice(0, MAX_PHRASES)
    .map((each) => ({ text: each.slice(0, MAX_PHRASE_CHARS), ignoresCase }));
}

export function phrasesOf({ operator, values: [value] }: Comparison): Phrase[] {
  if (!value || !["=", "LIKE", "ILIKE"].includes(operator) || value.text.includes("\\")) return [];
  return phrasesIn(value.text, operator === "ILIKE");
}

export function isAscii({ text }: Phrase): boolean {
  return text.charCodeAt(0) < 0x80;
}

export function hasCase(text: string): boolean {
  return text.toLowerCase() !== text.toUpperCase();
}

/** Whether it could be part of a number or a boolean, which is not stored as its text. */
export function mayBeScalar({ text }: Phrase): boolean {
  return /^[\d.e-]*$/i.test(text) || "true false null nan -infinity".includes(text.toLowerCase());
}

export function bytesTest(phrases: Phrase[]): BytesTest | undefined {
  if (phrases.length === 0) return undefined;
  const tests = phrases.map(phraseTest);
  return (bytes, message) => tests.every((test) => test(bytes, message));
}

function phraseTest(phrase: Phrase): BytesTest {
  const { text, ignoresCase } = phrase;
  const pattern = new RegExp(Array.from(text, spellings).join(""), isAscii(phrase) ? "i" : "iu");
  const isInBytes = (bytes: Buffer): boolean =>
    isAscii(phrase) && !ignoresCase
      ? bytes.includes(text)
      : pattern.test(bytes.toString(isAscii(phrase) ? "latin1" : "utf8"));
  if (!mayBeScalar(phrase)) return isInBytes;
  return (bytes, message) => isInBytes(bytes) || pattern.test(scalarsAsText([bytes], message));
}

/** As a regular expression. */
function spellings(letter: string): string {
  const code = letter.charCodeAt(0);
  if (code < 0x80) return letter.replace(".", "\\.");
  return `(?:${letter}|\\\\u${hasCase(letter) ? "...." : code.toString(16).padStart(4, "0")})`;
}
