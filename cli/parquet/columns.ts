import type { ColumnSource, SchemaElement } from "hyparquet-writer";

type Text = string | null | undefined;
type Entries = [key: string, value: Text][];

/** What a column of each type is given for a row. Null and undefined are written as null. */
interface Values {
  text: Text;
  /** Text that may be long, and rarely repeats. */
  content: Text;
  count: number | null | undefined;
  double: number | null | undefined;
  flag: boolean;
  /** Microseconds since 1970. Spark cannot read a timestamp of nanoseconds. */
  time: bigint;
  map: Entries;
}

export type Type = keyof Values;
export type Column<Row> = {
  [T in Type]: [name: string, type: T, valueOf: (row: Row) => Values[T]];
}[Type];

const STRING = { type: "BYTE_ARRAY", converted_type: "UTF8" } as const;

const ELEMENTS: Record<Type, Omit<SchemaElement, "name">> = {
  text: STRING,
  content: STRING,
  count: { type: "INT64" },
  double: { type: "DOUBLE" },
  flag: { type: "BOOLEAN" },
  time: {
    type: "INT64",
    converted_type: "TIMESTAMP_MICROS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" },
  },
  map: { converted_type: "MAP", num_children: 1 },
};

const MAP_ENTRY: SchemaElement[] = [
  { name: "key_value", repetition_type: "REPEATED", num_children: 2 },
  { name: "key", repetition_type: "REQUIRED", ...STRING },
  { name: "value", repetition_type: "OPTIONAL", ...STRING },
];

export function schemaOf<Row>(columns: Column<Row>[]): SchemaElement[] {
  const elements = columns.flatMap(([name, type]): SchemaElement[] => [
    { name, repetition_type: "OPTIONAL", ...ELEMENTS[type] },
    ...(type === "map" ? MAP_ENTRY : []),
  ]);
  return [{ name: "root", num_children: columns.length }, ...elements];
}

/** Roughly the memory that a value takes apart from its text, until its row group is written. */
const VALUE_BYTES = 16;

/**
 * For the other types, the writer chooses. For a map's values it would often drop the dictionary that
 * it has built, and then convert every repeat to bytes again.
 */
const ENCODINGS: Partial<Record<Type, ColumnSource["encoding"]>> = {
  content: "PLAIN",
  map: "RLE_DICTIONARY",
};

/** The values of one column in the row group that is being gathered. */
export class ColumnBuffer<Row> {
  private readonly data: unknown[] = [];

  constructor(private readonly column: Column<Row>) {}

  /** Gives roughly how many bytes it has added. */
  add(row: Row): number {
    const [, type, read] = this.column;
    const value = read(row) ?? null;
    if (Array.isArray(value)) return this.addMap(value);
    if (typeof value !== "string") {
      this.data.push(type === "count" && value !== null ? BigInt(value) : value);
      return VALUE_BYTES;
    }
    // A string that was put together from pieces can hold far more memory than its length.
    this.data.push(type === "content" ? Buffer.from(value) : value);
    return VALUE_BYTES + value.length;
  }

  take(): ColumnSource {
    const [name, type] = this.column;
    // The writer keeps each row group's least and greatest values until the file ends.
    const statistics = type !== "content" && type !== "map";
    const encoding = ENCODINGS[type];
    return { name, data: this.data.splice(0), statistics, encoding, offsetIndex: false };
  }

  private addMap(all: Entries): number {
    let bytes = VALUE_BYTES;
    const entries: { key: string; value: string | null }[] = [];
    for (const [key, value] of all) {
      if (value === undefined) continue;
      entries.push({ key, value });
      bytes += 4 * VALUE_BYTES + key.length + (value?.length ?? 0);
    }
    this.data.push(entries);
    return bytes;
  }
}
