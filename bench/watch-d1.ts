export interface Query {
  sql: string;
  values: unknown[];
}

/** Stands between the Worker and one call to D1. `run` makes the call. */
export type Watcher = (queries: Query[], run: () => Promise<D1Result[]>) => Promise<D1Result[]>;

/** A D1 binding whose every call goes through `watcher`. Covers the methods that Spanloft uses. */
export function watchD1(d1: D1Database, watcher: Watcher): D1Database {
  const batch = (queries: Query[]): Promise<D1Result[]> =>
    watcher(queries, () =>
      d1.batch(queries.map(({ sql, values }) => d1.prepare(sql).bind(...values))),
    );

  function statement(sql: string, values: unknown[]): object {
    const all = async (): Promise<D1Result> => (await batch([{ sql, values }]))[0] as D1Result;
    const raw = async (): Promise<unknown[]> => {
      // A batch gives rows as objects, which would merge columns that share a name.
      const [result] = await watcher([{ sql, values }], async () => {
        const results = await d1
          .prepare(sql)
          .bind(...values)
          .raw();
        return [{ results, meta: {} } as D1Result];
      });
      return result?.results ?? [];
    };
    return {
      sql,
      values,
      bind: (...bound: unknown[]) => statement(sql, bound),
      all,
      run: all,
      raw,
    };
  }

  return { prepare: (sql: string) => statement(sql, []), batch } as unknown as D1Database;
}
