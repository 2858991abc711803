import { invalidAt, type Ordering } from "../../search/syntax.ts";
import type { Compiler } from "./compile.ts";

export interface SortKey {
  sql: string;
  descending: boolean;
}

/** A row's sort keys. Pages go on from one, so that new rows do not shift them. */
export type Position = (string | number | null)[];

/** The order of a search. Nulls come last in both directions. */
export class Order {
  readonly keys: [SortKey, ...SortKey[]];

  /** `tiebreak` follows the order asked for. Its keys are never null, and together unique. */
  constructor(
    compiler: Compiler,
    orderings: Ordering[],
    private readonly tiebreak: SortKey[],
  ) {
    const asked = orderings.map((ordering) => sortKey(compiler, ordering, orderings));
    const others = tiebreak.filter(({ sql }) => !asked.some((key) => key.sql === sql));
    this.keys = [...asked, ...others] as typeof this.keys;
  }

  /** What goes after ORDER BY. */
  get sql(): string {
    const nulls = (key: SortKey): string => (this.isNeverNull(key) ? "" : " NULLS LAST");
    return this.keys
      .map((key) => `${key.sql} ${key.descending ? "DESC" : "ASC"}${nulls(key)}`)
      .join();
  }

  /** SQL for whether a row comes after the position that this SQL gives as JSON. */
  isAfter(position: string): string {
    const cases = this.keys.map(({ sql, descending }, index) => {
      const last = `(${position} ->> ${index})`;
      return `WHEN ${sql} IS NOT ${last}
        THEN coalesce(${sql} ${descending ? "<" : ">"} ${last}, ${last} IS NOT NULL)`;
    });
    const later = `CASE ${cases.join(" ")} END`;
    const [first] = this.keys;
    // Said again as a range, which an index can start at.
    const range = `${first.sql} ${first.descending ? "<=" : ">="} ${position} ->> 0`;
    return this.isNeverNull(first) ? `${range} AND ${later}` : later;
  }

  /** As SQLite does: numbers before texts, and texts by their UTF-8. */
  compare(a: Position, b: Position): number {
    const index = a.findIndex((value, at) => value !== b[at]);
    const [x, y] = [a[index] ?? null, b[index] ?? null];
    if (x === null || y === null) return Number(x === null) - Number(y === null);
    const sign = this.keys[index]?.descending ? -1 : 1;
    if (typeof x === "number") return sign * (typeof y === "number" ? x - y : -1);
    return sign * (typeof y === "number" ? 1 : Buffer.compare(Buffer.from(x), Buffer.from(y)));
  }

  private isNeverNull(key: SortKey): boolean {
    return this.tiebreak.some(({ sql }) => sql === key.sql);
  }
}

function sortKey(
  compiler: Compiler,
  { field: name, descending }: Ordering,
  all: Ordering[],
): SortKey {
  const { sql, scope } = compiler.field(name);
  if (sql === undefined) throw invalidAt(name, `results cannot be ordered by ${name.text}`);
  if (all.some(({ field }) => field !== name && field.text === name.text)) {
    throw invalidAt(name, `${name.text} is named twice`);
  }
  if (scope === undefined) return { sql, descending };
  // Of a row's several values, the one that would come first.
  const pick = descending ? "max" : "min";
  const own = `(SELECT ${pick}(${sql}) FROM ${scope.rows})`;
  const more = scope.more?.(`${pick}(${sql})`, "true");
  const first =
    more && `(SELECT ${pick}(value) FROM (SELECT ${own} AS value UNION ALL SELECT ${more}))`;
  return { sql: first ?? own, descending };
}
