import { Fault } from "../model/fault.ts";
import { limits } from "../model/limits.ts";
import { type Holder, MemoryPool, tooBusy } from "./pool.ts";

/** A lease has one timer, which ticks this often. Its waits are timed by counting these beats. */
const BEAT_SECONDS = 0.5;

/** These purposes are for reading stored data, so they also count against `limits.bytesInReads`. */
const READING = ["page", "rows", "snapshots", "spanRefs", "spans", "answer"] as const;

/**
 * What an invocation holds memory for. A lease keeps one size for each purpose, so holding memory
 * again for the same purpose replaces the earlier size and does not add to it.
 */
type Purpose = "request" | "body" | "result" | "pass" | (typeof READING)[number];

const readingPurposes = new Set<Purpose>(READING);

interface Wait {
  /** True for a wait on the client's connection, and false for a wait for memory. */
  isForClient: boolean;
  seconds: number;
  reject(fault: Fault): void;
}

const ENDED = new Fault("unavailable", "The request has ended.");

const pool = new MemoryPool();
let arrivals = 0;

/**
 * The memory that one invocation (a request or an archive pass) has reserved. All invocations in an
 * isolate share its 128 MB, so each one states what it is about to load, and waits if the others
 * hold too much. A lease is only bookkeeping: it allocates nothing.
 */
export class Lease implements Holder {
  bytes = 0;
  readingBytes = 0;
  readonly arrival = arrivals++;
  private readonly shares = new Map<Purpose, number>();
  private readonly waits = new Set<Wait>();
  private clientSeconds = 0;
  private hasEnded = false;
  /**
   * If the runtime kills the invocation, this timer stops, and the pool notices the missing beats.
   * A pending timer also keeps workerd from cancelling a request as hung while it waits for another
   * request to free memory.
   */
  private timer: ReturnType<typeof setInterval> | undefined;

  get client(): Holder["client"] {
    const wait = [...this.waits].find(({ isForClient }) => isForClient);
    if (wait === undefined || this.clientSeconds < limits.slowClientSeconds) return undefined;
    return wait.seconds < limits.slowClientSeconds ? "slow" : "stalled";
  }

  /**
   * Reserves memory. Call this before loading something. It waits until there is room, and throws
   * an `unavailable` fault if that takes too long.
   */
  async hold(purpose: Purpose, bytes: number): Promise<void> {
    if (this.hasEnded) throw tooBusy();
    const extraBytes = (): number => bytes - (this.shares.get(purpose) ?? 0);
    if (extraBytes() <= 0 || this.shares.has("pass")) return this.count(purpose, bytes);
    this.join();
    await this.wait(false, (resolve) => {
      const grant = (): void => {
        this.set(purpose, bytes);
        resolve(undefined);
      };
      pool.ask({ holder: this, isForReading: readingPurposes.has(purpose), extraBytes, grant });
    });
  }

  /** Records memory that is already in use. It never waits, since waiting would free nothing. */
  count(purpose: Purpose, bytes: number): void {
    if (this.hasEnded) return;
    this.join();
    this.set(purpose, bytes);
    pool.serve();
  }

  /**
   * Records this memory and gives up all the rest, except the fixed share that every request has.
   * Call this when the work is done and only the answer is left to send.
   */
  countOnly(purpose: Purpose, bytes: number): void {
    for (const other of this.shares.keys()) if (other !== "request") this.set(other, 0);
    this.count(purpose, bytes);
  }

  /**
   * Reserves memory for an archive pass, without waiting, so that a stream of requests cannot
   * starve the pass. After this call, `hold` does not wait on this lease either.
   */
  take(bytes: number): void {
    this.hasEnded = false;
    this.count("pass", bytes);
  }

  /**
   * Waits for a piece of a body to arrive, or for a piece of an answer to be taken. It throws if
   * the connection breaks, or if the client is so slow that its memory must go to other requests.
   */
  awaitClient<T>(transfer: Promise<T>): Promise<T> {
    const broken = (): Fault => new Fault("unavailable", "The connection to the client broke.");
    return this.wait(true, (resolve, reject) => transfer.then(resolve, () => reject(broken())));
  }

  /**
   * Fails this lease's waits and frees its memory. It leaves the timer running, because other
   * invocations call this too, and workerd lets only the invocation that set a timer clear it.
   */
  abort(fault: Fault): void {
    for (const wait of this.waits) wait.reject(fault);
    this.hasEnded = true;
    this.bytes = 0;
    this.readingBytes = 0;
    this.shares.clear();
    pool.leave(this);
  }

  release(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.abort(ENDED);
  }

  private set(purpose: Purpose, bytes: number): void {
    const extraBytes = bytes - (this.shares.get(purpose) ?? 0);
    this.bytes += extraBytes;
    if (readingPurposes.has(purpose)) this.readingBytes += extraBytes;
    this.shares.set(purpose, bytes);
  }

  private join(): void {
    this.timer ??= setInterval(() => this.beat(), BEAT_SECONDS * 1000);
    pool.join(this);
  }

  private wait<T>(
    isForClient: boolean,
    start: (resolve: (value: T) => void, reject: (fault: Fault) => void) => void,
  ): Promise<T> {
    const { promise, resolve, reject } = Promise.withResolvers<T>();
    const wait = { isForClient, seconds: 0, reject };
    this.waits.add(wait);
    start(resolve, reject);
    return promise.finally(() => this.waits.delete(wait));
  }

  private beat(): void {
    for (const wait of this.waits) {
      wait.seconds += BEAT_SECONDS;
      if (wait.isForClient) this.clientSeconds += BEAT_SECONDS;
      if (wait.isForClient && wait.seconds > limits.stallSeconds) this.abort(stalled());
      if (!wait.isForClient && wait.seconds > limits.waitSeconds) this.abort(tooBusy());
    }
    if (!this.hasEnded) pool.heartbeat(this);
  }
}

function stalled(): Fault {
  return new Fault("unavailable", `The client stalled for ${limits.stallSeconds} seconds.`);
}
