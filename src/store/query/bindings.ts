/** With more, the longest filter would pass the 100,000 bytes of SQL that D1 takes. */
const LONG_PARTS = 6;

/** A query's values, all bound as one JSON array in `?1`: D1 takes only 100 to a statement. */
export class Bindings {
  private readonly values: unknown[] = [];
  private longPartsLeft = LONG_PARTS;

  get json(): string {
    return JSON.stringify(this.values);
  }

  /** Whether the query has room for one more part whose quickest SQL is long. */
  takeLongPart(): boolean {
    return this.longPartsLeft-- > 0;
  }

  /** SQL for this value. */
  value(value: string | number | null): string {
    return `(?1 ->> ${this.values.push(value) - 1})`;
  }

  /** A table of these items, each as `value`. */
  table(items: (string | number)[]): string {
    return `json_each(?1, '$[${this.values.push(items) - 1}]')`;
  }

  /** What goes after IN. */
  list(items: (string | number)[]): string {
    // A list of one is an equality to the planner, which can then take its order from an index.
    if (items.length === 1) return `(${this.value(items[0] as string | number)})`;
    return `(SELECT value FROM ${this.table(items)})`;
  }

  /** SQL for a member of a JSON object. */
  member(object: string, key: string): string {
    return `(${object} ->> ${this.value(`$.${JSON.stringify(key)}`)})`;
  }
}
