/** Splits items into chunks that weigh at most `budget`. A heavier item gets a chunk of its own. */
export function* chunksWithin<T>(
  items: Iterable<T>,
  budget: number,
  weigh: (item: T) => number,
): Generator<T[]> {
  let chunk: T[] = [];
  let weight = 0;
  for (const item of items) {
    const itemWeight = weigh(item);
    if (chunk.length > 0 && weight + itemWeight > budget) {
      yield chunk;
      chunk = [];
      weight = 0;
    }
    chunk.push(item);
    weight += itemWeight;
  }
  if (chunk.length > 0) yield chunk;
}

/** Splits items into chunks of this size. The last may be smaller. */
export function chunksOf<T>(items: Iterable<T>, size: number): Generator<T[]> {
  return chunksWithin(items, size, () => 1);
}

/** The first chunk of `chunksWithin`, which is empty if there are no items. */
export function firstWithin<T>(
  items: Iterable<T>,
  budget: number,
  weigh: (item: T) => number,
): T[] {
  const [first = []] = chunksWithin(items, budget, weigh);
  return first;
}

export function sumOf<T>(items: Iterable<T>, weigh: (item: T) => number): number {
  let sum = 0;
  for (const item of items) sum += weigh(item);
  return sum;
}

/** The items with these keys, in the order of the keys. */
export function inOrder<K, T>(keys: K[], items: T[], keyOf: (item: T) => K): T[] {
  const byKey = new Map(items.map((item) => [keyOf(item), item]));
  return keys.flatMap((key) => byKey.get(key) ?? []);
}
