import type { Span } from "../otlp/span.ts";
import type { Value } from "../otlp/value.ts";
import type { UsageKey } from "./usage.ts";

/** Where a fact comes from: an attribute's key, or a function for anything less direct. */
export type Source = string | ((span: Span) => Value | undefined);

/** One convention for span attributes. In each list the first source with a value wins. */
export interface Schema {
  type?: Source[];
  inputs?: Source[];
  outputs?: Source[];
  tools?: Source[];
  messageFormat?: Source[];
  model?: Source[];
  provider?: Source[];
  session?: Source[];
  user?: Source[];
  usage?: Partial<Record<UsageKey, Source[]>>;
  /** What the sender says the call cost, in US dollars. */
  cost?: { input?: Source[]; output?: Source[]; total?: Source[] };
}

/** The first value among the sources that `accept` can make something of. */
export function firstOf<T>(
  span: Span,
  sources: readonly Source[] | undefined,
  accept: (value: Value) => T | undefined,
): T | undefined {
  for (const source of sources ?? []) {
    const value = typeof source === "string" ? span.attributes.get(source) : source(span);
    const accepted = value === undefined || value === null ? undefined : accept(value);
    if (accepted !== undefined) return accepted;
  }
  return undefined;
}

/** A source that looks an attribute's value up in a table. */
export function mapped(key: string, table: Record<string, string>): Source {
  const entries = new Map<unknown, string>(Object.entries(table));
  return (span) => entries.get(span.attributes.get(key));
}
