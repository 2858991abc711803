import type { Elements } from "./elements.ts";
import type { Unescaped } from "./escapes.ts";
import { matchAt } from "./marker.ts";
import { type Extent, valueExtent } from "./value-extent.ts";

/** Matches just after `name=`, `"name":` or `<name>`, and after any folders that start the name. */
const NAME =
  /(?<=(?:name|key|field|\bid|\btype)(?:(>)|["']?\s{0,9}[:=])[\s+]{0,9}["']?(?:\/[\w./-]{0,80})?)/iy;
/** Match the key of a pair's value. In a property list, a `<string>` follows its `<key>`. */
const VALUE_FIELD = /values?["']?\s{0,9}[:=]/gi;
const VALUE_ELEMENT = /<[\w:]{0,40}value\b|(?<=<\/key>\s{0,80})<(?:string|data|integer)/gi;
/** Match where a record of fields or of elements surely ends, and where any record likely ends. */
const FIELDS_END = /[<>{}]/;
const ELEMENTS_END = /<\/[\w:]{1,40}>\s{0,80}<\//;
const LIKELY_END = /\),|\n\s{0,80}(?:- |\n)/;
/** A name and its value have at most this many characters between them. */
const MAX_APART = 200;

/** Finds the values of pairs such as `name="password" value="…"`, in either order, in any text. */
export class TextPairs {
  /** No search goes back past the previous name, which keeps the time linear. */
  private lastName = 0;

  constructor(
    private readonly view: Unescaped,
    private readonly elements: Elements,
  ) {}

  /** The values that may belong to the name between `start` and `end`, if it is a pair's name. */
  valuesOf(start: number, end: number): Extent[] {
    const { text } = this.view;
    const name = matchAt(NAME, text, start);
    if (name === null) return [];
    const [valueKey, sureEnd] = name[1] ? [VALUE_ELEMENT, ELEMENTS_END] : [VALUE_FIELD, FIELDS_END];
    const areTogether = (from: number, to: number, isStrict: boolean): boolean => {
      const between = text.slice(from, to);
      return (
        between.length <= MAX_APART &&
        !sureEnd.test(between) &&
        !(isStrict && LIKELY_END.test(between))
      );
    };
    const valueAt = (at: number, key: string): Extent | undefined =>
      name[1] ? this.elements.contentAt(at) : valueExtent(this.view, at + key.length);

    let last: RegExpExecArray | undefined;
    valueKey.lastIndex = 0;
    for (const match of text.slice(this.lastName, start).matchAll(valueKey)) last = match;
    const before = last && /value/i.test(last[0]) && valueAt(this.lastName + last.index, last[0]);
    const values = before && areTogether(before[1], start, true) ? [before] : [];
    this.lastName = end;
    // A name that has no value before it takes the next one, even past a likely end.
    const next = matchAt(valueKey, text.slice(end, end + 2 * MAX_APART), 0);
    if (next === null || !areTogether(end, end + next.index, values.length > 0)) return values;
    const after = valueAt(end + next.index, next[0]);
    return after ? [...values, after] : values;
  }
}
