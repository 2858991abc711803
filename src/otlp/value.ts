import { decodeKey } from "./keys.ts";
import type { Fields } from "./wire.ts";

/**
 * An attribute's value. Integers are bigints and doubles are numbers, so `1` and `1.0` stay
 * apart. Objects are Maps, which keep key order and give `__proto__` no meaning.
 */
export type Value = null | boolean | bigint | number | string | Buffer | Value[] | ValueMap;
export type ValueMap = Map<string, Value>;

/** Decodes an `AnyValue`. Text is cut at `maxTextBytes`. */
export function decodeValue(fields: Fields, maxTextBytes: number): Value {
  let value: Value = null;
  while (fields.next()) {
    if (fields.number === 1) value = fields.text(maxTextBytes);
    else if (fields.number === 2) value = fields.int64() !== 0n;
    else if (fields.number === 3) value = fields.int64();
    else if (fields.number === 4) value = fields.double();
    else if (fields.number === 5) value = decodeList(fields.message(), maxTextBytes);
    else if (fields.number === 6) value = decodeMap(fields.message(), maxTextBytes);
    else if (fields.number === 7) value = fields.bytes();
  }
  return value;
}

function decodeList(fields: Fields, maxTextBytes: number): Value[] {
  const list: Value[] = [];
  while (fields.next()) {
    if (fields.number === 1) list.push(decodeValue(fields.message(), maxTextBytes));
  }
  return list;
}

function decodeMap(fields: Fields, maxTextBytes: number): ValueMap {
  const map: ValueMap = new Map();
  while (fields.next()) {
    if (fields.number !== 1) continue;
    const [key, value] = splitKeyValue(fields.message());
    map.set(key, value ? decodeValue(value, maxTextBytes) : null);
  }
  return map;
}

/** Splits a `KeyValue` into its key and its value, which is left encoded. */
export function splitKeyValue(fields: Fields): [string, Fields | undefined] {
  let key = "";
  let value: Fields | undefined;
  while (fields.next()) {
    if (fields.number === 1) key = decodeKey(fields);
    else if (fields.number === 2) value = fields.message();
  }
  return [key, value];
}

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

/** Returns a member of an object, or undefined if the key is missing or the value is no object. */
export function member(value: Value | undefined, key: string): Value | undefined {
  return value instanceof Map ? value.get(key) : undefined;
}

/** Builds an object of those members that are not undefined. */
export function objectOf(members: Record<string, Value | undefined>): ValueMap {
  const present = Object.entries(members).filter(([, value]) => value !== undefined);
  return new Map(present as [string, Value][]);
}

/** Returns a list as it is, and an empty list for any other kind of value. */
export function listOf(value: Value | undefined): Value[] {
  return Array.isArray(value) ? value : [];
}
