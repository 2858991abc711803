import { USAGE_KEYS, type UsageKey } from "../model/usage.ts";
import type { Span } from "../otlp/span.ts";
import { member, type Value } from "../otlp/value.ts";
import { firstOf, read, type Source } from "./schema.ts";
import type { UsageReport } from "./usage.ts";
import { asCount, unlessEmpty } from "./values.ts";

// The pieces that schemas are made of.

/** Looks an attribute's value up in a table. */
export function mapped(key: string, table: Record<string, string>): Source {
  const entries = new Map<unknown, string>(Object.entries(table));
  return (span) => entries.get(span.attributes.get(key));
}

/** A table from each of these names to the same in capitals. */
export function capitals(...names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, name.toUpperCase()]));
}

/** A member of an object, or of the objects within it. */
export function inside(source: Source, ...path: string[]): (span: Span) => Value | undefined {
  return (span) => path.reduce(member, read(span, source));
}

/** A fixed value for the spans that have any of these keys. */
export function given(value: string, ...keys: string[]): Source {
  return (span) => (keys.some((key) => span.attributes.has(key)) ? value : undefined);
}

/** An attribute of the first event with this name. */
export function inEvent(name: string, ...keys: string[]): Source {
  return (span) => {
    const event = span.events().find((each) => each.name === name);
    return event && firstOf({ ...span, attributes: event.attributes }, keys, unlessEmpty);
  };
}

/** Reads token counts from a source list for each. */
export function counts(
  sources: Partial<Record<UsageKey, Source[]>>,
  conventions?: UsageReport,
): (span: Span) => UsageReport | undefined {
  const keys = USAGE_KEYS.filter((key) => key in sources);
  return (span) => {
    let report: UsageReport | undefined;
    for (const key of keys) {
      const count = firstOf(span, sources[key], asCount);
      if (count === undefined) continue;
      report ??= { ...conventions };
      report[key] = count;
    }
    return report;
  };
}
