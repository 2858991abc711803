import { type SQL, sql } from "drizzle-orm";
import { invalidAt, type Ordering } from "../../../search/syntax.ts";
import { commaList } from "../bound.ts";
import type { Compiler } from "./compile.ts";

export interface SortKey {
  sql: SQL;
  descending: boolean;
}

/**
 * The values of a row's sort keys. The next page starts after the position of the last row, so rows
 * that are added meanwhile do not shift the pages.
 */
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
    const others = tiebreak.filter((other) => !asked.some((key) => key.sql === other.sql));
    this.keys = [...asked, ...others] as typeof this.keys;
  }

  /** What follows ORDER BY. */
  get sql(): SQL {
    const direction = (key: SortKey): string =>
      (key.descending ? "DESC" : "ASC") + (this.isNeverNull(key) ? "" : " NULLS LAST");
    return commaList(this.keys.map((key) => sql`${key.sql} ${sql.raw(direction(key))}`));
  }

  /** Holds for the rows that come after this position. */
  isAfter(position: Position): SQL {
    const beyond = ({ descending }: SortKey): SQL => sql.raw(descending ? "<" : ">");
    const cases = this.keys.map((key, index) => {
      const last = position[index];
      return sql` WHEN ${key.sql} IS NOT ${last} THEN coalesce(${key.sql} ${beyond(key)} ${last}, ${last} IS NOT NULL)`;
    });
    const later = sql`CASE ${sql.join(cases)} END`;
    const [first] = this.keys;
    // The first key is said again as a range, since only that lets an index start at the position.
    return this.isNeverNull(first)
      ? sql`${first.sql} ${beyond(first)}= ${position[0]} AND ${later}`
      : later;
  }

  /** Compares as SQLite does: numbers come before texts, and texts are ordered by their UTF-8. */
  compare(a: Position, b: Position): number {
    const index = a.findIndex((value, at) => value !== b[at]);
    const [x, y] = [a[index] ?? null, b[index] ?? null];
    if (x === null || y === null) return Number(x === null) - Number(y === null);
    const sign = this.keys[index]?.descending ? -1 : 1;
    if (typeof x === "number") return sign * (typeof y === "number" ? x - y : -1);
    return sign * (typeof y === "number" ? 1 : Buffer.compare(Buffer.from(x), Buffer.from(y)));
  }

  private isNeverNull(key: SortKey): boolean {
    return this.tiebreak.some((other) => other.sql === key.sql);
  }
}

function sortKey(
  compiler: Compiler,
  { field: name, descending }: Ordering,
  all: Ordering[],
): SortKey {
  const { sql: value, children } = compiler.field(name);
  if (value === undefined) throw invalidAt(name, `results cannot be ordered by ${name.text}`);
  if (all.some(({ field }) => field !== name && field.text === name.text)) {
    throw invalidAt(name, `${name.text} is named twice`);
  }
  if (children === undefined) return { sql: value, descending };
  // A row with several values is sorted by whichever of them comes first in this direction.
  const pick = sql.raw(descending ? "max" : "min");
  const own = sql`(SELECT ${pick}(${value}) FROM ${children.rows})`;
  const more = children.more?.(sql`${pick}(${value})`, sql`true`);
  const first =
    more && sql`(SELECT ${pick}(value) FROM (SELECT ${own} AS value UNION ALL SELECT ${more}))`;
  return { sql: first ?? own, descending };
}
