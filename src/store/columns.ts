import { type Column, getTableColumns, type Table } from "drizzle-orm";
import { runsWithin } from "../group.ts";
import type { Row } from "./database.ts";

/** D1 takes 2,000,000 bytes in one value, and a UTF-16 unit is at most three of them. */
const BOUND_JSON_CHARS = 650_000;
const FUNCTION_ARGUMENTS = 32;

/**
 * Some of a table's columns, for the SQL that Drizzle's builder cannot write. D1 binds only 100
 * values to a statement, so many rows go in as one JSON array of arrays, read by `json_each`.
 */
export class Columns<T extends Table, K extends keyof T["$inferSelect"] & string> {
  private readonly columns: [K, Column][];
  /** V8 keeps a copy of this fast, but not an object that gets its keys one by one. */
  private readonly nulls: Row;

  constructor(table: T, keys: readonly K[]) {
    const all: Record<string, Column> = getTableColumns(table);
    this.columns = keys.map((key) => [key, all[key] as Column]);
    this.nulls = Object.fromEntries(keys.map((key) => [key, null]));
  }

  /** How many elements of a JSON row the columns take. */
  get length(): number {
    return this.columns.length;
  }

  names(): string {
    return this.each((name) => name);
  }

  each(clause: (name: string, key: K) => string): string {
    return this.columns.map(([key, column]) => clause(column.name, key)).join(", ");
  }

  /** The values of these columns in `row`, a JSON array that `encode` made. */
  fromJson(row: string): string {
    return this.columns
      .map(([, column], index) => {
        const value = `${row} ->> ${index}`;
        if (column.getSQLType() === "blob") return `unhex(${value})`;
        return column.getSQLType() === "bigint" ? `CAST(${value} AS INTEGER)` : value;
      })
      .join(", ");
  }

  /** `more` goes after the columns' values. */
  encode(row: Pick<T["$inferSelect"], K>, ...more: unknown[]): unknown[] {
    const values = this.columns.map(([key, column]) => {
      const value = row[key];
      return value === null ? null : column.mapToDriverValue(value);
    });
    values.push(...more);
    return values;
  }

  /** A select list whose rows `decode` reads. */
  select(table: string): string {
    return this.columns.map(([key, column]) => `${readable(table, column)} AS "${key}"`).join(", ");
  }

  /**
   * One value that `unpack` reads, since D1 spends more on each value of a result than on its bytes.
   * A column in `onlyIf` is null unless its condition holds.
   */
  pack(table: string, onlyIf: Partial<Record<K, string>> = {}): string {
    const values = this.columns.map(([key, column]) => {
      const value = readable(table, column);
      const wanted = key in onlyIf ? `iif(${onlyIf[key]}, ${value}, NULL)` : value;
      return column.dataType === "json" ? `json(${wanted})` : wanted;
    });
    const runs = runsWithin(values, FUNCTION_ARGUMENTS, () => 1);
    return `json_array(${Array.from(runs, (run) => `json_array(${run.join()})`).join()})`;
  }

  unpack(packed: unknown): Pick<T["$inferSelect"], K> {
    const row = { ...this.nulls };
    let index = 0;
    for (const run of JSON.parse(packed as string) as unknown[][]) {
      for (const value of run) {
        const [key, column] = this.columns[index++] as [K, Column];
        if (value === null) continue;
        row[key] = column.dataType === "json" ? value : column.mapFromDriverValue(value);
      }
    }
    return row as Pick<T["$inferSelect"], K>;
  }

  /** Converts in place, so that other selected values stay beside the columns. */
  decode<Extra = unknown>(row: Row): Pick<T["$inferSelect"], K> & Extra {
    for (const [key, column] of this.columns) {
      if (row[key] !== null) row[key] = column.mapFromDriverValue(row[key]);
    }
    return row as Pick<T["$inferSelect"], K> & Extra;
  }
}

function readable(table: string, column: Column): string {
  const value = `${table}.${column.name}`;
  if (column.getSQLType() === "blob") return `nullif(lower(hex(${value})), '')`;
  return column.getSQLType() === "bigint" ? `CAST(${value} AS TEXT)` : value;
}

/** The rows as JSON arrays, each small enough to bind. */
export function jsonBatches(rows: unknown[]): string[] {
  if (rows.length === 0) return [];
  const whole = JSON.stringify(rows);
  if (whole.length <= BOUND_JSON_CHARS) return [whole];
  const texts = rows.map((row) => JSON.stringify(row));
  const runs = runsWithin(texts, BOUND_JSON_CHARS, (text) => text.length + 1);
  return Array.from(runs, (run) => `[${run.join(",")}]`);
}

/**
 * A subquery over the rows that `jsonBatches` made, each as `value`. `json_each` alone would print
 * and parse a row again for every column; the LIMIT keeps SQLite from undoing the remedy.
 */
export const BOUND_ROWS = "(SELECT jsonb(value) AS value FROM json_each(?1) LIMIT -1 OFFSET 0)";

/** The trace of a bound row `j` that starts with its ID. */
export const ROW_TRACE = "unhex(j.value ->> 0)";

/** Subqueries that list a bound JSON array of numbers, or of hex IDs. */
export const BOUND_LIST = "(SELECT value FROM json_each(?1))";
export const BOUND_IDS = "(SELECT unhex(value) FROM json_each(?1))";
