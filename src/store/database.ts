import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";

export type Row = Record<string, unknown>;

/** The rest is kept for archival and deletion, which write a little before they free a lot. */
const FULL_SHARE = 0.98;
const FULL_ERRORS = /Exceeded maximum DB size|maximum account storage limit|SQLITE_FULL/;

/** As of this isolate's last call, which saves each write a call to ask. */
let lastSeenBytes = 0;

/** A failed D1 call. `reason` is D1's own text, which names constraints but never values. */
export class DatabaseFault extends Fault {
  constructor(readonly reason: string) {
    super("unavailable", `The database failed (${reason}). Try again.`);
  }
}

export class DatabaseFull extends Fault {
  constructor() {
    super(
      "unavailable",
      "The database is full. It takes more once the archive pass, or deleting traces, has made room. " +
        "See /api/v1/status.",
    );
  }
}

/** Whether a call failed on the constraint with this name or kind. */
export function violates(error: unknown, constraint: string): boolean {
  return error instanceof DatabaseFault && error.reason.includes(constraint);
}

const ABORTED = "aborted by its guard";

/** Only an error ends a batch. That of a bad JSON path quotes the path, and needs no write. */
export function abortIf(
  db: Database,
  condition: string,
  ...values: (string | number)[]
): D1PreparedStatement {
  return db.statement(`SELECT json_extract('{}', '${ABORTED}') WHERE ${condition}`, ...values);
}

export function wasAborted(error: unknown): boolean {
  return violates(error, ABORTED);
}

/** A handler for a failed write, which explains the breach of a `fitsRow` check. */
export function explainSize(name: string, what: string): (error: unknown) => never {
  return (error) => {
    if (!violates(error, `${name}_size`) && !violates(error, "SQLITE_TOOBIG")) throw error;
    throw new Fault("tooLarge", `${what} may hold at most ${limits.apiBodyBytes} bytes.`);
  };
}

/** The key of a request. The admin key has neither an ID nor an experiment. */
export interface Caller {
  keyId?: string | undefined;
  experimentId?: number | undefined;
}

/** The one way to D1. No error leaves it with bound values, which Drizzle's messages hold. */
export class Database {
  constructor(
    private readonly d1: D1Database,
    readonly limitBytes: number,
    readonly caller: Caller = {},
    private readonly guards: D1PreparedStatement[] = [],
    private readonly tally = { calls: 0 },
  ) {}

  /** An invocation may make 1,000. */
  get calls(): number {
    return this.tally.calls;
  }

  /** The one experiment that the request's key reaches, if it is limited to one. */
  get confinedTo(): number | undefined {
    return this.caller.experimentId;
  }

  /** A view in which the traces and runs that the key does not reach do not exist. */
  confine(caller: Caller): Database {
    return new Database(this.d1, this.limitBytes, caller, this.guards, this.tally);
  }

  /** SQL for whether the experiment in this column is within reach. */
  reaches(column: string): string {
    // The plus keeps SQLite from walking the experiment's index.
    return this.confinedTo === undefined ? "true" : `(+${column} = ${this.confinedTo})`;
  }

  /** A view that starts each batch with a statement which may abort it. */
  guardedBy(guard: D1PreparedStatement): Database {
    return new Database(this.d1, this.limitBytes, this.caller, [...this.guards, guard], this.tally);
  }

  statement(query: string, ...values: (string | number | null)[]): D1PreparedStatement {
    return this.d1.prepare(query).bind(...values);
  }

  /** One call and one transaction. Gives each statement's rows. */
  async batch<const T extends D1PreparedStatement[]>(
    statements: T,
  ): Promise<{ [K in keyof T]: Row[] }> {
    // D1 refuses an empty batch.
    const all =
      statements.length === 0
        ? []
        : await this.call(this.d1.batch<Row>([...this.guards, ...statements]));
    const results = all.slice(this.guards.length);
    lastSeenBytes = results.at(-1)?.meta.size_after ?? lastSeenBytes;
    return results.map(({ results: rows }) => rows) as { [K in keyof T]: Row[] };
  }

  async all<T = Row>(statement: D1PreparedStatement): Promise<T[]> {
    return (await this.batch([statement]))[0] as T[];
  }

  orm<T>(query: (orm: DrizzleD1Database) => PromiseLike<T>): Promise<T> {
    return this.call(Promise.resolve(query(drizzle(this.d1))));
  }

  async sizeBytes(): Promise<number> {
    await this.all(this.statement("SELECT 1"));
    return lastSeenBytes;
  }

  isFull(sizeBytes: number): boolean {
    return sizeBytes > this.limitBytes * FULL_SHARE;
  }

  /** Call this before storing what a client sent. */
  async checkRoom(): Promise<void> {
    if (this.isFull(lastSeenBytes) && this.isFull(await this.sizeBytes())) throw new DatabaseFull();
  }

  private call<T>(answer: Promise<T>): Promise<T> {
    this.tally.calls++;
    return answer.catch(rethrowSafely);
  }
}

function rethrowSafely(error: unknown): never {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (!cause.message.startsWith("D1_ERROR")) continue;
    throw FULL_ERRORS.test(cause.message) ? new DatabaseFull() : new DatabaseFault(cause.message);
  }
  throw new DatabaseFault("no answer from D1");
}
