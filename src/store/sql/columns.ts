import { type Column, getTableColumns, type SQL, sql, type Table } from "drizzle-orm";
import { chunksOf } from "../../model/lists.ts";
import { commaList, jsonBatches, tableFrom } from "./bound.ts";
import type { Row } from "./steps.ts";

/** D1 documents this as the most arguments that a function may have. */
const FUNCTION_ARGUMENTS = 32;

/**
 * Some of a table's columns, for the SQL that Drizzle's builder cannot write: statements over many
 * bound rows, and columns of bytes or 64-bit integers, which must cross D1's binding as text.
 */
export class Columns<T extends Table, K extends keyof T["$inferSelect"] & string> {
  private readonly columns: [K, Column][];
  /**
   * A row of nulls, which `unpack` copies. V8 keeps such a copy in its fast form, but not an object
   * whose keys are added one by one.
   */
  private readonly nulls: Row;
  /** The select list that takes each column from an element that `encode` made. */
  private readonly fromElement: string[];

  constructor(table: T, keys: readonly K[]) {
    const all: Record<string, Column> = getTableColumns(table);
    this.columns = keys.map((key) => [key, all[key] as Column]);
    this.nulls = Object.fromEntries(keys.map((key) => [key, null]));
    this.fromElement = this.columns.map(
      ([, column], index) => `${storable(`value ->> ${index}`, column)} AS ${column.name}`,
    );
  }

  /** The columns' names, each after the table's alias if one is given. */
  names(alias?: string): SQL {
    return sql.raw(this.columns.map(([, { name }]) => (alias ? `${alias}.${name}` : name)).join());
  }

  each(clause: (name: SQL, key: K) => SQL): SQL {
    return commaList(this.columns.map(([key, { name }]) => clause(sql.raw(name), key)));
  }

  /**
   * The rows as tables that have these columns under their own names, and a further column for each
   * of `extras`. Each table is small enough for one statement.
   */
  bind<R extends Pick<T["$inferSelect"], K>>(
    rows: R[],
    extras: Record<string, (row: R, index: number) => unknown> = {},
  ): SQL[] {
    const readers = Object.values(extras);
    const encoded = rows.map((row, index) => {
      const values = this.encode(row);
      for (const read of readers) values.push(read(row, index));
      return values;
    });
    return jsonBatches(encoded).map((array) => this.tableFrom(array, Object.keys(extras)));
  }

  /** A table over a JSON array whose elements `encode` made. */
  tableFrom(array: string | SQL, extras: string[] = []): SQL {
    return tableFrom(array, [
      ...this.fromElement,
      ...extras.map((name, at) => `value ->> ${this.columns.length + at} AS ${name}`),
    ]);
  }

  encode(row: Pick<T["$inferSelect"], K>): unknown[] {
    return this.columns.map(([key, column]) => {
      const value = row[key];
      return value === null ? null : column.mapToDriverValue(value);
    });
  }

  /** A select list whose rows `decode` reads. */
  select(alias: string): SQL {
    return sql.raw(
      this.columns.map(([key, column]) => `${readable(alias, column)} AS "${key}"`).join(),
    );
  }

  /**
   * Decodes a row of `select`. It changes the row in place, so any other selected values are kept.
   */
  readonly decode = (row: Row): Pick<T["$inferSelect"], K> => {
    for (const [key, column] of this.columns) {
      if (row[key] !== null) row[key] = column.mapFromDriverValue(row[key]);
    }
    return row as Pick<T["$inferSelect"], K>;
  };

  /**
   * All the columns as one value, which `unpack` reads. D1 spends more time on each value of a
   * result than on its bytes. A column in `onlyIf` is null unless its condition holds.
   */
  pack(alias: string, onlyIf: Partial<Record<K, string>> = {}): SQL {
    const values = this.columns.map(([key, column]) => {
      const value = readable(alias, column);
      const wanted = key in onlyIf ? `iif(${onlyIf[key]}, ${value}, NULL)` : value;
      return column.dataType === "json" ? `json(${wanted})` : wanted;
    });
    const chunks = chunksOf(values, FUNCTION_ARGUMENTS);
    return sql.raw(
      `json_array(${Array.from(chunks, (chunk) => `json_array(${chunk.join()})`).join()})`,
    );
  }

  /** Reads a row in which `pack` was selected as `packed`. */
  readonly unpack = ({ packed }: Row): Pick<T["$inferSelect"], K> =>
    this.fromPacked(JSON.parse(packed as string));

  /** Reads a value of `pack` that came within other JSON, and so has been parsed. */
  readonly fromPacked = (chunks: unknown[][]): Pick<T["$inferSelect"], K> => {
    const row = { ...this.nulls };
    let index = 0;
    for (const chunk of chunks) {
      for (const value of chunk) {
        const [key, column] = this.columns[index++] as [K, Column];
        if (value === null) continue;
        row[key] = column.dataType === "json" ? value : column.mapFromDriverValue(value);
      }
    }
    return row as Pick<T["$inferSelect"], K>;
  };
}

export function keysOf<T extends Table>(table: T): (keyof T["$inferSelect"] & string)[] {
  return Object.keys(getTableColumns(table));
}

function storable(value: string, column: Column): string {
  if (column.getSQLType() === "blob") return `unhex(${value})`;
  return column.getSQLType() === "bigint" ? `CAST(${value} AS INTEGER)` : value;
}

function readable(alias: string, column: Column): string {
  const value = `${alias}.${column.name}`;
  if (column.getSQLType() === "blob") return `nullif(lower(hex(${value})), '')`;
  return column.getSQLType() === "bigint" ? `CAST(${value} AS TEXT)` : value;
}
