import { type SQL, sql } from "drizzle-orm";
import type { Lease } from "../../memory/lease.ts";
import { Fault } from "../../model/fault.ts";
import { KiB } from "../../model/limits.ts";
import { sumOf } from "../../model/lists.ts";
import { D1_LIMIT_BYTES } from "../../model/settings.ts";
import { bindingOf } from "../../model/volumes.ts";
import {
  ABORTED,
  abortOnAny,
  asSafeFault,
  DatabaseFault,
  DatabaseFull,
  type Guard,
  isTransient,
  MISBOUND,
  MOVED,
  violates,
} from "./errors.ts";
import type { BoundQuery, ResultOf, Results, Row, Step } from "./steps.ts";
import { queriesOf, resultOf } from "./steps.ts";

/**
 * Past this share of its limit the database counts as full. The rest is kept for archival and
 * deletion, which must write a little before they can free space.
 */
export const FULL_SHARE = 0.98;
/** Past this share, new traces go to another volume, and the oldest content is archived early. */
export const CROWDED_SHARE = 0.8;

/** The longest pause before each further attempt. Together they leave an exporter time to retry. */
const BACKOFF_MS = [100, 200, 400, 800];
const WRITING_SQL = /\b(?:INSERT|UPDATE|DELETE|REPLACE INTO)\b/i;

/** The memory that a request reserves before a call, since the result's size is not known yet. */
const CALL_BYTES = 256 * KiB;
/** What a value in a result weighs beyond its text. */
const VALUE_BYTES = 32;

/** One invocation's use of one D1 database. */
export interface Connection {
  /** Its place among the Worker's databases. 0 is `DB`. */
  index: number;
  d1: D1Database;
  limitBytes: number;
  lease: Lease;
  /** Counts the calls of the whole invocation, which may make 1,000. Some work may make fewer. */
  tally: { calls: number; maxCalls?: number };
  /** Goes before the guards of any view. */
  bindingGuard?: Guard;
}

/** The key of a request. The admin key has neither an ID nor an experiment. */
export interface Caller {
  keyId?: string | undefined;
  experimentId?: number | undefined;
}

interface View {
  caller: Caller;
  guards: Guard[];
  repeatsWrites: boolean;
  confirmed?: Promise<void>;
}

/** The database of experiments, runs, keys and prices. */
export type Control = Database<"control">;
/** A database of traces. */
export type Volume = Database<"volume">;

/** Makes a value that an isolate keeps between requests, apart for each database. */
export function cachedPerDatabase<T>(initial: () => T): (db: Database) => T {
  const kept = new Map<number, T>();
  return ({ index }) => {
    if (!kept.has(index)) kept.set(index, initial());
    return kept.get(index) as T;
  };
}

/** The database's size as of the isolate's last call. Keeping it saves each write a call to ask. */
const lastSeen = cachedPerDatabase(() => ({ bytes: 0 }));

/**
 * The one way to D1. It puts the view's guards before every transaction, repeats a call after a
 * transient error where that is safe, and lets no error out that could quote a bound value.
 */
export class Database<Role extends string = string> {
  /**
   * This exists only for the type checker, so that a volume cannot be passed as the control
   * database.
   */
  declare readonly role: Role;

  constructor(
    private readonly connection: Connection,
    private readonly view: View = { caller: {}, guards: [], repeatsWrites: false },
  ) {}

  get index(): number {
    return this.connection.index;
  }

  /** The name of its binding. */
  get name(): string {
    return bindingOf(this.index);
  }

  get limitBytes(): number {
    return this.connection.limitBytes;
  }

  get lease(): Lease {
    return this.connection.lease;
  }

  get calls(): number {
    return this.connection.tally.calls;
  }

  get caller(): Caller {
    return this.view.caller;
  }

  /** The one experiment that the request's key reaches, if it is limited to one. */
  get confinedTo(): number | undefined {
    return this.caller.experimentId;
  }

  /** Whether the experiment in this column is within the key's reach. */
  reaches(column: SQL): SQL {
    // The plus keeps SQLite from walking the experiment's index.
    return this.confinedTo === undefined ? sql`true` : sql`(+${column} = ${this.confinedTo})`;
  }

  /** A view in which the traces and runs that the key does not reach do not exist. */
  confine(caller: Caller): Database<Role> {
    return new Database(this.connection, { ...this.view, caller });
  }

  /**
   * A write that reported an error may have committed, so only reads are repeated by default. This
   * view is for writes whose effect and result are still right if they are made twice.
   */
  repeatable(): Database<Role> {
    return new Database(this.connection, { ...this.view, repeatsWrites: true });
  }

  /**
   * A view whose transactions abort if the condition holds. The caller then runs its work again
   * from the start, so that work must be safe to repeat, and the view is `repeatable` too.
   */
  abortingIf(condition: SQL): Database<Role> {
    const guards = [...this.view.guards, { condition, reason: ABORTED }];
    return new Database(this.connection, { ...this.view, guards, repeatsWrites: true });
  }

  /**
   * A view whose transactions abort if the condition holds, which means that they belong in another
   * volume. Only `placement/` catches that, and it then looks for the right one.
   */
  unlessMoved(condition: SQL): Database<Role> {
    const guards = [...this.view.guards, { condition, reason: MOVED }];
    return new Database(this.connection, { ...this.view, guards });
  }

  /**
   * A view for reads that begin on a guess, while another call checks it. No result is given until
   * `confirmed` has resolved, and if that rejects, so does each call.
   */
  onceConfirmed(confirmed: Promise<void>): Database<Role> {
    return new Database(this.connection, { ...this.view, confirmed });
  }

  /** A view whose calls fail if the condition holds, which shows that the wrong database is bound. */
  unlessMisbound(condition: SQL): Database<Role> {
    const bindingGuard = { condition, reason: MISBOUND };
    return new Database({ ...this.connection, bindingGuard }, this.view);
  }

  /**
   * A view for data that can go to no other database. It counts as full only when half of the
   * reserve below D1's own limit is gone, even if a lower limit has been set.
   */
  upToHardLimit(): Database<Role> {
    const limitBytes = Math.max(this.limitBytes, (D1_LIMIT_BYTES * (1 + 1 / FULL_SHARE)) / 2);
    return new Database({ ...this.connection, limitBytes }, this.view);
  }

  /**
   * Runs the steps in their order, in one call and one transaction, and gives each one's result
   * under its name. `operation` goes before each statement as a comment, for D1's query log and for
   * tests.
   */
  async transact<const S extends Record<string, Step>>(
    operation: string,
    steps: S,
  ): Promise<Results<S>> {
    const queries = queriesOf(Object.values(steps));
    // D1 refuses an empty batch.
    const results = queries.length === 0 ? [] : await this.call(operation, queries);
    await this.view.confirmed;
    lastSeen(this).bytes = results.at(-1)?.meta.size_after ?? lastSeen(this).bytes;
    this.lease.count("result", sumOf(results, weighResult));
    const named = Object.entries(steps).map(([name, step]) => [name, resultOf(step, results)]);
    return Object.fromEntries(named);
  }

  /** A transaction of one step. */
  async query<const S extends Step>(operation: string, step: S): Promise<ResultOf<S>> {
    return (await this.transact(operation, { step })).step;
  }

  /** The database's size, as D1 reported it in the isolate's last call. */
  get sizeBytes(): number {
    return lastSeen(this).bytes;
  }

  get isCrowded(): boolean {
    return this.sizeBytes > this.limitBytes * CROWDED_SHARE;
  }

  /** How much more it takes before it is full. */
  get roomBytes(): number {
    return Math.max(this.limitBytes * FULL_SHARE - this.sizeBytes, 0);
  }

  get isFull(): boolean {
    return this.roomBytes === 0;
  }

  async measure(): Promise<number> {
    await this.query("database.measure", sql`SELECT 1`);
    return this.sizeBytes;
  }

  /** Call this before storing what a client sent. */
  async checkRoom(): Promise<void> {
    if (this.isFull) await this.measure();
    if (this.isFull) throw new DatabaseFull();
  }

  private async call(operation: string, queries: BoundQuery[]): Promise<D1Result<Row>[]> {
    const { d1, lease, tally, bindingGuard } = this.connection;
    const { guards, repeatsWrites } = this.view;
    if (lease.bytes < CALL_BYTES) await lease.hold("result", CALL_BYTES);
    const all = bindingGuard ? [bindingGuard, ...guards] : guards;
    const checks = all.length > 0 ? queriesOf(abortOnAny(all)) : [];
    // `join` makes each text one flat string. If a text is still in the pieces that `+` leaves, V8
    // takes its slow way to print the whole call as JSON.
    const statements = [...checks, ...queries].map(({ text, values }) =>
      d1.prepare(["/*", operation, "*/", text].join(" ")).bind(...values),
    );
    for (let attempt = 0; ; attempt++) {
      if (tally.calls === tally.maxCalls) {
        throw new Fault("unavailable", `This work has used up its ${tally.maxCalls} D1 calls.`);
      }
      tally.calls++;
      try {
        return (await d1.batch<Row>(statements)).slice(checks.length);
      } catch (error) {
        const fault = asSafeFault(error, this.index);
        // An earlier attempt may have committed despite its error, so that this one conflicts with
        // its rows, such as the parts of a large content. Reporting an abort makes the caller start
        // again.
        if (
          attempt > 0 &&
          repeatsWrites &&
          guards.length > 0 &&
          violates(fault, "constraint failed")
        ) {
          throw new DatabaseFault(ABORTED);
        }
        const backoffMs = BACKOFF_MS[attempt];
        const isSafe = repeatsWrites || !queries.some(({ text }) => WRITING_SQL.test(text));
        if (backoffMs === undefined || !isSafe || !isTransient(fault)) throw fault;
        await scheduler.wait((backoffMs * (1 + Math.random())) / 2);
      }
    }
  }
}

function weighResult({ results }: D1Result<Row>): number {
  const weigh = (value: unknown): number =>
    VALUE_BYTES + (typeof value === "string" ? value.length : 0);
  return sumOf(results, (row) => sumOf(Object.values(row), weigh));
}
