import { Unescaped } from "./escapes.ts";

/** All is forgotten after this many characters, since a remembered slice keeps its whole text alive. */
const MOST_CHARS = 1_000_000;

/**
 * Remembers the texts in which a search has just found no secret. Spans repeat their keys, and each
 * model call repeats the chat so far, so most text comes more than once.
 */
export class HarmlessTexts {
  private readonly texts = new Map<number, string>();
  private chars = 0;

  has(text: string): boolean {
    // Redaction is synchronous, so this runs as soon as it is done, and no text outlives its request.
    if (this.chars === 0) queueMicrotask(() => this.forget());
    if (this.chars > MOST_CHARS) this.forget();
    this.chars += text.length + 1;
    return this.texts.get(placeOf(text)) === text;
  }

  /** A text with escapes is left out, as it may be too deep to search when it is found in another. */
  add(text: string): void {
    if (new Unescaped(text).next() === undefined) this.texts.set(placeOf(text), text);
  }

  private forget(): void {
    this.texts.clear();
    this.chars = 0;
  }
}

/**
 * A `Set` would hash all of a text, which takes a third as long as searching it. Of two texts that
 * share a place, only the later is remembered.
 */
function placeOf(text: string): number {
  const { length } = text;
  return (length * 961 + text.charCodeAt(length >> 1) * 31 + text.charCodeAt(length - 1)) & 0xffff;
}
