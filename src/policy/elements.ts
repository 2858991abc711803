import { matchAt } from "./marker.ts";
import type { Extent } from "./value-extent.ts";

const TAG = /<(\/?)([^\s<>/]{1,300})[^<>]{0,1000}>/g;
const OPENING_TAG = /<([^\s<>/]{1,300})[^<>]{0,1000}(?<!\/)>/y;
const AFTER_MARKUP = /(?<=(?:^|>)\s{0,200})/y;
const STARTS_CONTENT = /[^\s.,;:)\]}"'`@/&\\]/y;

/** Finds XML and HTML elements in a text, so that `<password>…</password>` can be redacted. */
export class Elements {
  private lastClosingTags: Map<string, number> | undefined;

  constructor(private readonly text: string) {}

  /** The content of the element that opens at this place, if one does. */
  contentAt(at: number): Extent | undefined {
    const { text } = this;
    const opening = matchAt(OPENING_TAG, text, at);
    if (opening === null) return undefined;
    const name = (opening[1] as string).toLowerCase();
    const start = at + opening[0].length;
    if (this.lastClosing(name) < start) {
      // An element that is never closed was cut off, unless it is a placeholder in a sentence, as
      // in "put <password> here".
      const isCut = matchAt(AFTER_MARKUP, text, at) || matchAt(STARTS_CONTENT, text, start);
      return isCut && name !== "input" ? [start, text.length] : undefined;
    }
    let depth = 1;
    for (let tag = matchAt(TAG, text, start); tag; tag = TAG.exec(text)) {
      if (tag[2]?.toLowerCase() !== name || tag[0].endsWith("/>")) continue;
      depth += tag[1] ? -1 : 1;
      if (depth === 0) return [start, tag.index];
    }
    return [start, text.length];
  }

  private lastClosing(name: string): number {
    if (this.lastClosingTags === undefined) {
      this.lastClosingTags = new Map();
      for (let tag = matchAt(TAG, this.text, 0); tag; tag = TAG.exec(this.text)) {
        if (tag[1]) this.lastClosingTags.set((tag[2] as string).toLowerCase(), tag.index);
      }
    }
    return this.lastClosingTags.get(name) ?? -1;
  }
}
