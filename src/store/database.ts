import type { Query } from "drizzle-orm";
import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import { Fault } from "../fault.ts";
import type { Lease } from "../in-flight.ts";
import { KiB, limits } from "../limits.ts";
import {
  asSafeFault,
  DatabaseFault,
  DatabaseFull,
  isPassing,
  violates,
} from "./database-errors.ts";

export { DatabaseFault, DatabaseFull, violates };

export type Row = Record<string, unknown>;

/** The rest is kept for archival and deletion, which write a little before they free a lot. */
const FULL_SHARE = 0.98;

/** The longest pause before each further attempt. Together they leave an exporter time to retry. */
const BACKOFF_MS = [100, 200, 400, 800];
const WRITING_SQL = /\b(?:INSERT|UPDATE|DELETE|REPLACE INTO)\b/i;

/** What a request must hold before it makes a call, since the result's size is not known yet. */
const CALL_BYTES = 256 * KiB;
/** What a value in a result weighs beyond its text. */
const VALUE_BYTES = 32;

const sqlOf = new WeakMap<D1PreparedStatement, string>();

/** As of this isolate's last call, which saves each write a call to ask. */
let lastSeenBytes = 0;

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

interface View {
  caller: Caller;
  guards: D1PreparedStatement[];
  repeatsWrites: boolean;
}

/**
 * The one way to D1. No error leaves it with bound values, which Drizzle's messages hold. After a
 * passing error it repeats a read. A write that reported an error may have committed, so it repeats
 * one only in a view that allows it.
 */
export class Database {
  constructor(
    private readonly d1: D1Database,
    readonly limitBytes: number,
    /** Whoever loads something large holds memory for it here first. */
    readonly lease: Lease,
    private readonly view: View = { caller: {}, guards: [], repeatsWrites: false },
    private readonly tally = { calls: 0 },
  ) {}

  /** An invocation may make 1,000. */
  get calls(): number {
    return this.tally.calls;
  }

  get caller(): Caller {
    return this.view.caller;
  }

  /** The one experiment that the request's key reaches, if it is limited to one. */
  get confinedTo(): number | undefined {
    return this.caller.experimentId;
  }

  /** A view in which the traces and runs that the key does not reach do not exist. */
  confine(caller: Caller): Database {
    return this.with({ caller });
  }

  /** A view for writes whose effect and result are still right if they are made twice. */
  repeatable(): Database {
    return this.with({ repeatsWrites: true });
  }

  /** SQL for whether the experiment in this column is within reach. */
  reaches(column: string): string {
    // The plus keeps SQLite from walking the experiment's index.
    return this.confinedTo === undefined ? "true" : `(+${column} = ${this.confinedTo})`;
  }

  /**
   * A view that starts each batch with a statement which may abort it. The caller then runs its
   * work again from the start, so that work must be safe to repeat, and the view is `repeatable`.
   */
  guardedBy(guard: D1PreparedStatement): Database {
    return this.with({ guards: [...this.view.guards, guard], repeatsWrites: true });
  }

  statement(query: string, ...values: (string | number | null)[]): D1PreparedStatement {
    const statement = this.d1.prepare(query).bind(...values);
    sqlOf.set(statement, query);
    return statement;
  }

  /** One call and one transaction. Gives each statement's rows. */
  async batch<const T extends D1PreparedStatement[]>(
    statements: T,
  ): Promise<{ [K in keyof T]: Row[] }> {
    const { guards } = this.view;
    const send = () => this.d1.batch<Row>([...guards, ...statements]);
    const queries = statements.map((statement) => sqlOf.get(statement) as string);
    // D1 refuses an empty batch.
    const results = (queries.length === 0 ? [] : await this.call(send, queries)).slice(
      guards.length,
    );
    lastSeenBytes = results.at(-1)?.meta.size_after ?? lastSeenBytes;
    const rows = results.map((result) => result.results);
    this.lease.count("result", weighRows(rows.flat()));
    return rows as { [K in keyof T]: Row[] };
  }

  async all<T = Row>(statement: D1PreparedStatement): Promise<T[]> {
    return (await this.batch([statement]))[0] as T[];
  }

  orm<T>(build: (orm: DrizzleD1Database) => PromiseLike<T> & { toSQL(): Query }): Promise<T> {
    const query = build(drizzle(this.d1));
    // Drizzle runs a query each time that it is awaited.
    return this.call(async () => await query, [query.toSQL().sql]);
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

  private with(change: Partial<View>): Database {
    const view = { ...this.view, ...change };
    return new Database(this.d1, this.limitBytes, this.lease, view, this.tally);
  }

  private async call<T>(send: () => Promise<T>, queries: string[]): Promise<T> {
    if (this.lease.bytes < CALL_BYTES) await this.lease.hold("result", CALL_BYTES);
    for (let attempt = 0; ; attempt++) {
      this.tally.calls++;
      try {
        return await send();
      } catch (error) {
        const fault = asSafeFault(error);
        // The attempt before may have committed the very rows that this one runs into, such as
        // the parts of an upload. An abort makes the caller start again with new ones.
        if (attempt > 0 && this.view.guards.length > 0 && violates(fault, "constraint failed")) {
          throw new DatabaseFault(ABORTED);
        }
        const backoffMs = BACKOFF_MS[attempt];
        const isSafe = this.view.repeatsWrites || !queries.some((sql) => WRITING_SQL.test(sql));
        if (backoffMs === undefined || !isSafe || !isPassing(fault)) throw fault;
        await scheduler.wait((backoffMs * (1 + Math.random())) / 2);
      }
    }
  }
}

function weighRows(rows: Row[]): number {
  let bytes = 0;
  for (const row of rows) {
    for (const value of Object.values(row)) {
      bytes += VALUE_BYTES + (typeof value === "string" ? value.length : 0);
    }
  }
  return bytes;
}
