export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

/** Times the work until it has run `count` times, or for `forMs` and at least three times. */
export async function repeat(
  work: (index: number) => Promise<unknown>,
  { count, forMs }: { count: number; forMs: number },
): Promise<number[]> {
  const endMs = performance.now() + forMs;
  const times: number[] = [];
  while (times.length < count && (times.length < 3 || performance.now() < endMs)) {
    times.push(await timeMs(() => work(times.length)));
  }
  return times;
}
