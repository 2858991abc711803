import { Fault } from "../model/fault.ts";
import { limits } from "../model/limits.ts";
import { type Holder, MemoryPool, tooBusy } from "./pool.ts";

/** All of a lease's waits are timed in beats of this length. */
const BEAT_SECONDS = 0.5;

const READING = ["page", "rows", "snapshots", "spanRefs", "spans", "answer"] as const;

/** What an invocation holds memory for. A new figure for a purpose replaces the last. */
type Purpose = "request" | "body" | "result" | "pass" | (typeof READING)[number];

const readingPurposes = new Set<Purpose>(READING);

interface Wait {
  isForClient: boolean;
  seconds: number;
  reject(fault: Fault): void;
}

const ENDED = new Fault("unavailable", "The request has ended.");

const pool = new MemoryPool();
let arrivals = 0;

/** One invocation's share of the memory that all in this isolate have for their data. */
export class Lease implements Holder {
  bytes = 0;
  readingBytes = 0;
  readonly arrival = arrivals++;
  private readonly shares = new Map<Purpose, number>();
  private readonly waits = new Set<Wait>();
  private clientSeconds = 0;
  private hasEnded = false;
  /**
   * This timer stops if the runtime kills the invocation, which is how the pool finds out. It also
   * keeps workerd from taking a request for hung while it waits for another to give it room.
   */
  private timer: ReturnType<typeof setInterval> | undefined;

  get client(): Holder["client"] {
    const wait = [...this.waits].find(({ isForClient }) => isForClient);
    if (wait === undefined || this.clientSeconds < limits.slowClientSeconds) return undefined;
    return wait.seconds < limits.slowClientSeconds ? "slow" : "stalled";
  }

  /** Call this before loading something. Waits for room, and throws `unavailable` if none comes. */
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

  /** For what is in memory already, so that there is no sense in waiting. */
  count(purpose: Purpose, bytes: number): void {
    if (this.hasEnded) return;
    this.join();
    this.set(purpose, bytes);
    pool.serve();
  }

  /** For when the work is done, and only its answer is left. */
  countOnly(purpose: Purpose, bytes: number): void {
    for (const other of this.shares.keys()) if (other !== "request") this.set(other, 0);
    this.count(purpose, bytes);
  }

  /** For the pass, which requests must not starve. A lease that has taken never waits. */
  take(bytes: number): void {
    this.hasEnded = false;
    this.count("pass", bytes);
  }

  /** Waits for a read or write that goes at the client's pace. Throws if that is too slow. */
  awaitClient<T>(transfer: Promise<T>): Promise<T> {
    const broken = (): Fault => new Fault("unavailable", "The connection to the client broke.");
    return this.wait(true, (resolve, reject) => transfer.then(resolve, () => reject(broken())));
  }

  /** Other invocations call this too, so it leaves the timer, which only its owner may clear. */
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
