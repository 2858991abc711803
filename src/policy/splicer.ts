/**
 * Pieces are joined in batches, since millions of small strings take far more memory than their
 * text.
 */
const PIECES_IN_BATCH = 4096;

/** Copies a text with some parts replaced. The parts must come in order. */
export class Splicer {
  private joined = "";
  private pieces: string[] = [];
  private copiedTo = 0;

  constructor(private readonly text: string) {}

  replace(start: number, end: number, replacement: string): void {
    this.pieces.push(this.text.slice(this.copiedTo, start), replacement);
    this.copiedTo = end;
    if (this.pieces.length < PIECES_IN_BATCH) return;
    this.joined += this.pieces.join("");
    this.pieces = [];
  }

  finish(): string {
    return this.joined + this.pieces.join("") + this.text.slice(this.copiedTo);
  }
}

/**
 * Works like `replaceAll` for one character. V8's own runs out of memory on millions of matches.
 */
export function replaceEach(text: string, character: string, replacement: string): string {
  const splicer = new Splicer(text);
  for (let at = text.indexOf(character); at >= 0; at = text.indexOf(character, at + 1)) {
    splicer.replace(at, at + 1, replacement);
  }
  return splicer.finish();
}
