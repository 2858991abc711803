import { HOUR_MS } from "../../../model/time.ts";
import type { Cell } from "../queries/metrics.ts";
import { QUARTERS_PREFIX, type Section, timeUnitOf } from "./sections.ts";

// A section is stored as a JSON list of cells, and a cell as a list of its figures.

/** Raise this when the format changes, so that the stored digests are made again. */
export const FORMAT = 3;

/** Values, each followed by how often it occurs. */
export type Occurrences = number[];

interface Figures extends Omit<Cell, "group" | "values"> {
  /** If the section has its values: the start of each bin that holds any, and how many it holds. */
  bins: Occurrences;
}

export interface StoredCell extends Figures {
  /** The start of the hour or quarter that its rows are in. */
  timeMs: number;
  /** Its value of the section's dimension, if the section has one. */
  value: string | undefined;
  binPrefix: string;
}

/** The bits of a value that name its bin. Five make 16 bins from one power of two to the next. */
const BIN_BITS = 5;

/** The least value of the bin that holds this one. */
export function binOf(value: number): number {
  const width = 2 ** Math.max(value.toString(2).length - BIN_BITS, 0);
  return value - (value % width);
}

/** A digest keeps the values in a cell's bin under this text, followed by the bin's start. */
export function binPrefixOf({ hourly }: Section, group: Cell["group"]): string {
  return hourly ? `${QUARTERS_PREFIX}${(group[0] as number) % 4}.` : "";
}

/** `group` lacks the hour of the trace, which is the digest's. */
export function encodeCell(
  { metrics, byValue }: Section,
  group: Cell["group"],
  cell: Figures,
): unknown[] {
  const { count, sum, min, max, beside, bins } = cell;
  const figures = metrics[0]?.counts ? [] : [sum, min, max];
  return [...group, count, ...figures, ...beside, ...(byValue ? [bins] : [])];
}

export function decodeCells(section: Section, hour: number, json: string): StoredCell[] {
  const { metrics, dimension, byValue } = section;
  const unitMs = timeUnitOf(section);
  const valueAt = unitMs ? 1 : 0;
  const countAt = valueAt + Math.min(dimension.length, 1);
  const isCount = metrics[0]?.counts !== undefined;
  const besideAt = countAt + (isCount ? 1 : 4);
  return (JSON.parse(json) as number[][]).map((items) => {
    const count = items[countAt] as number;
    return {
      timeMs: unitMs ? (items[0] as number) * unitMs : hour * HOUR_MS,
      value: valueAt < countAt ? (items[valueAt] as unknown as string) : undefined,
      binPrefix: byValue ? binPrefixOf(section, items) : "",
      count,
      sum: isCount ? count : (items[countAt + 1] as number),
      min: isCount ? 1 : (items[countAt + 2] as number),
      max: isCount ? 1 : (items[countAt + 3] as number),
      beside: items.slice(besideAt, besideAt + metrics.length - 1),
      bins: byValue ? (items.at(-1) as unknown as Occurrences) : [],
    };
  });
}
