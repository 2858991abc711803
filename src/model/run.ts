import type { Texts } from "./text.ts";

export interface DatasetInput {
  dataset: { name: string; digest: string } & Partial<Texts>;
  tags: { key: string; value: string }[];
}

/** The value is text, as NaN and the infinities cannot cross the binding as numbers. */
export type MetricPoint = [value: string, timestampMs: number, step: number];
