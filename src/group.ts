/** Splits items into runs that weigh at most `budget`. A heavier item gets a run of its own. */
export function* runsWithin<T>(
  items: Iterable<T>,
  budget: number,
  weigh: (item: T) => number,
): Generator<T[]> {
  let run: T[] = [];
  let weight = 0;
  for (const item of items) {
    const itemWeight = weigh(item);
    if (run.length > 0 && weight + itemWeight > budget) {
      yield run;
      run = [];
      weight = 0;
    }
    run.push(item);
    weight += itemWeight;
  }
  if (run.length > 0) yield run;
}

/** The first run of `runsWithin`; empty when there are no items. */
export function firstWithin<T>(
  items: Iterable<T>,
  budget: number,
  weigh: (item: T) => number,
): T[] {
  const [first = []] = runsWithin(items, budget, weigh);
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
