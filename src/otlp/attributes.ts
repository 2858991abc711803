import { decodeValue, splitKeyValue, type Value } from "./value.ts";
import { unwrapJson } from "./value-json.ts";
import type { Fields } from "./wire.ts";

interface Entry {
  encoded: Fields | undefined;
  value: Value | undefined;
  unwrapped: Value | undefined;
}

/** Attributes whose values stay as bytes until asked for: ingest reads few of them. */
export class Attributes {
  private readonly entries = new Map<string, Entry>();

  constructor(private readonly maxTextBytes: number) {}

  /** Takes one `KeyValue`. A repeated key keeps its last value. */
  add(keyValue: Fields): void {
    const [key, encoded] = splitKeyValue(keyValue);
    this.entries.set(key, { encoded, value: undefined, unwrapped: undefined });
  }

  keys(): Iterable<string> {
    return this.entries.keys();
  }

  has(key: string): boolean {
    return this.entries.has(key);
  }

  /** The value as it was sent. */
  raw(key: string): Value | undefined {
    const entry = this.entries.get(key);
    return entry && this.decode(entry);
  }

  rawEntries(): [string, Value][] {
    return Array.from(this.entries, ([key, entry]) => [key, this.decode(entry)]);
  }

  /** The value, with a string that holds a JSON object, array or string replaced by it. */
  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    if (entry === undefined) return undefined;
    entry.unwrapped ??= unwrapJson(this.decode(entry));
    return entry.unwrapped;
  }

  private decode(entry: Entry): Value {
    if (entry.value === undefined) {
      entry.value = entry.encoded ? decodeValue(entry.encoded, this.maxTextBytes) : null;
    }
    return entry.value;
  }
}
