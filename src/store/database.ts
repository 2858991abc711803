import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";

export type Row = Record<string, unknown>;

/** A failed D1 call. `reason` is D1's own text, which names constraints but never values. */
export class DatabaseFault extends Fault {
  constructor(readonly reason: string) {
    super("unavailable", `The database failed (${reason}). Try again.`);
  }
}

/** Whether a call failed on the constraint with this name or kind. */
export function violates(error: unknown, constraint: string): boolean {
  return error instanceof DatabaseFault && error.reason.includes(constraint);
}

/** A handler for a failed write, which explains the breach of a `fitsRow` check. */
export function explainSize(name: string, what: string): (error: unknown) => never {
  return (error) => {
    if (!violates(error, `${name}_size`) && !violates(error, "SQLITE_TOOBIG")) throw error;
    throw new Fault("tooLarge", `${what} may hold at most ${limits.apiBodyBytes} bytes.`);
  };
}

/** The one way to D1. No error leaves it with bound values, which Drizzle's messages hold. */
export class Database {
  constructor(private readonly d1: D1Database) {}

  statement(query: string, ...values: (string | number | null)[]): D1PreparedStatement {
    return this.d1.prepare(query).bind(...values);
  }

  /** One call and one transaction. Gives each statement's rows. */
  async batch<const T extends D1PreparedStatement[]>(
    statements: T,
  ): Promise<{ [K in keyof T]: Row[] }> {
    // D1 refuses an empty batch.
    const results =
      statements.length === 0 ? [] : await this.d1.batch<Row>(statements).catch(rethrowSafely);
    return results.map(({ results: rows }) => rows) as { [K in keyof T]: Row[] };
  }

  async all<T = Row>(statement: D1PreparedStatement): Promise<T[]> {
    return (await statement.all<T>().catch(rethrowSafely)).results;
  }

  async orm<T>(query: (orm: DrizzleD1Database) => PromiseLike<T>): Promise<T> {
    return Promise.resolve(query(drizzle(this.d1))).catch(rethrowSafely);
  }
}

function rethrowSafely(error: unknown): never {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause.message.startsWith("D1_ERROR")) throw new DatabaseFault(cause.message);
  }
  throw new DatabaseFault("no answer from D1");
}
