/** A query's values, all bound as one JSON array in `?1`: D1 takes only 100 to a statement. */
export class Bindings {
  private readonly values: unknown[] = [];

  get json(): string {
    return JSON.stringify(this.values);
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
