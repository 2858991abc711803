import { compilePattern, longestRun } from "../../search/patterns.ts";
import {
  type Comparison,
  invalidAt,
  isAmong,
  NULL_TESTS,
  numberOf,
  ORDERING,
  PATTERNS,
  type Word,
} from "../../search/syntax.ts";
import type { Bindings } from "./bindings.ts";
import { byText, type Condition, exactly, type Scope } from "./condition.ts";

/** Something that can be filtered on and, if it has `sql`, ordered by. */
export interface Field {
  sql?: string;
  /** Makes it a number field: gives a value as it is stored. */
  number?(value: Word): number;
  scope?: Scope;
  /** Whether IS NULL asks that the scope has no rows. */
  isOptional?: boolean;
  /** Whether it reads totals, which may be stale. */
  isTotal?: boolean;
  /** Its own way for some comparisons. */
  compare?(comparison: Comparison): Condition | undefined;
}

/** The fields of one kind of row, which SQL calls `t`. */
export interface Catalog {
  find(name: string, bindings: Bindings): Field | undefined;
  /** For the message about a name that is not known. */
  examples: string;
}

export function text(sql: string): Field {
  return { sql };
}

/** `scale` is how many stored units make one of the user's. */
export function number(sql: string, scale = 1): Field {
  return {
    sql,
    number: (value) => Number((numberOf(value) * scale).toPrecision(scale > 1 ? 15 : 17)),
  };
}

/** Splits a name at its first dot. A name without one has an empty prefix. */
export function splitName(name: string): [prefix: string, key: string] {
  const dot = name.indexOf(".");
  return dot < 0 ? ["", name] : [name.slice(0, dot), name.slice(dot + 1)];
}

export function compare(field: Field, comparison: Comparison, bindings: Bindings): Condition {
  const own = field.compare?.(comparison);
  if (own !== undefined) return own;
  const { sql } = field;
  const { operator, values } = comparison;
  const misfit = field.number ? isAmong(operator, PATTERNS) : isAmong(operator, ORDERING);
  if (sql === undefined || misfit) {
    throw invalidAt(
      comparison.field,
      `${comparison.field.text} cannot be compared with ${operator}`,
    );
  }
  if (isAmong(operator, NULL_TESTS)) return exactly(`${sql} ${operator}`);

  if (isAmong(operator, PATTERNS)) {
    const [pattern] = values as [Word];
    const matches = compilePattern(operator, pattern);
    if (operator === "RLIKE") return byText(`${sql} IS NOT NULL`, sql, matches);
    // SQLite's `lower` knows ASCII alone.
    const [fold, runs] = operator === "ILIKE" ? ["lower", /[ -~]+/g] : ["", /.+/gs];
    const run = bindings.value(longestRun(pattern.text, runs));
    return byText(`instr(${fold}(${sql}), ${fold}(${run})) > 0`, sql, matches);
  }

  const stored = values.map((value) => field.number?.(value) ?? value.text);
  const right = operator.endsWith("IN") ? bindings.list(stored) : bindings.value(stored[0] ?? null);
  return exactly(`${sql} ${operator} ${right}`);
}
