/**
 * Works on a few items at once, taking the next only when there is room for it. After a failure it
 * takes no more, and throws once the work in hand has ended.
 */
export async function forEachAtOnce<T>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = (async function* () {
    yield* items;
  })();
  const workers = Array.from({ length: width }, async () => {
    // Leaving this loop by a throw closes the queue for all.
    for await (const item of queue) await work(item);
  });
  await Promise.allSettled(workers);
  await Promise.all(workers);
}
