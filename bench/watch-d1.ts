import type { Env } from "../src/model/settings.ts";

interface Query {
  sql: string;
  values: unknown[];
}

/**
 * Intercepts one call to D1. `run` makes the real call, and `operation` is the store's name for it.
 */
export type Watcher = (
  queries: Query[],
  run: () => Promise<D1Result[]>,
  operation: string | undefined,
) => Promise<D1Result[]>;

/** A D1 binding whose every call goes through `watcher`. It has only the methods that Spanloft uses. */
export function watchD1(d1: D1Database, watcher: Watcher): D1Database {
  const prepare = (sql: string): object => ({
    bind: (...values: unknown[]): Query => ({ sql, values }),
  });
  const batch = (queries: Query[]): Promise<D1Result[]> =>
    watcher(
      queries,
      () => d1.batch(queries.map(({ sql, values }) => d1.prepare(sql).bind(...values))),
      // `Database.transact` starts each statement with this comment.
      /^\/\* (\S+) \*\//.exec(queries[0]?.sql ?? "")?.[1],
    );
  return { prepare, batch } as unknown as D1Database;
}

/** A copy of the environment in which every database is watched. */
export function watchDatabases(env: Env, watcher: Watcher): Env {
  const databases = Object.entries(env)
    .filter(([name]) => name.startsWith("DB"))
    .map(([name, d1]) => [name, watchD1(d1, watcher)]);
  return { ...env, ...Object.fromEntries(databases) };
}
