import { Fault } from "../model/fault.ts";
import { limits, MiB } from "../model/limits.ts";

// The pool decides how much memory each invocation in this isolate may hold. The rule is that all
// holders except the largest must together fit in `limits.bytesInFlight`. The largest never waits.
// That lets a request of any allowed size be served, and it prevents a deadlock in which many
// requests have each read half of a body and wait for one another. Memory for reading stored data
// follows the same rule a second time, with `limits.bytesInReads`.

/** A request that would hold more than this is "heavy", and queues behind the lighter ones. */
const HEAVY_BYTES = { write: 16 * MiB, read: 4 * MiB };
/**
 * A holder that has missed more heartbeats than this is taken to have been killed by the runtime.
 */
const MISSED_BEATS = 4;

/** An invocation that holds memory, as the pool sees it. `Lease` implements this. */
export interface Holder {
  readonly bytes: number;
  /** The part of `bytes` that is for reading stored data. */
  readonly readingBytes: number;
  /** The holder's place in the order of arrival. An earlier request has a lower number. */
  readonly arrival: number;
  /**
   * This is set only while the holder waits for its client, and has already waited
   * `limits.slowClientSeconds` in all. It is "stalled" if the current wait alone is that long.
   */
  readonly client: "slow" | "stalled" | undefined;
  /** Fails all of the holder's waits with this fault, and takes the holder out of the pool. */
  abort(fault: Fault): void;
}

/** A holder's request for more memory. */
interface Claim {
  holder: Holder;
  isForReading: boolean;
  /**
   * How many more bytes the holder wants. It is a function because that can change in the queue.
   */
  extraBytes(): number;
  grant(): void;
}

export function tooBusy(): Fault {
  return new Fault("unavailable", "The server is busy with other requests. Try again.");
}

export class MemoryPool {
  /** Every holder, with the last beat at which it was known to be alive. */
  private readonly holders = new Map<Holder, number>();
  private queue: Claim[] = [];
  /** The first read and the first write in the queue at the last beat, to notice a stuck queue. */
  private firstsAtLastBeat: Claim[] = [];
  /**
   * The pool's clock, which only the holders' heartbeats advance. The wall clock would not do:
   * after one request had kept the CPU for a few seconds, every other holder would seem dead.
   */
  private beat = 0;

  join(holder: Holder): void {
    if (!this.holders.has(holder)) this.holders.set(holder, this.beat);
  }

  leave(holder: Holder): void {
    this.forget(holder);
    this.serve();
  }

  /**
   * Puts a claim in the queue. It is granted at once if there is room, and otherwise in its turn.
   */
  ask(claim: Claim): void {
    const before = this.queue.findLastIndex((other) => goesBefore(other, claim));
    this.queue.splice(before + 1, 0, claim);
    this.serve();
    if (this.queue.length > limits.waitingRequests) this.queue.at(-1)?.holder.abort(tooBusy());
  }

  /** Grants the waiting claims that there is room for. Call this whenever a holder frees memory. */
  serve(): void {
    if (this.queue.length === 0) return;
    let held = heldBy(this.holders.keys());
    // A claim that must wait blocks those behind it, so that small claims cannot starve a large
    // one. A read that waits only because of the limit on reads blocks other reads, but not writes.
    // The largest holder is never blocked.
    const isBlocked = { all: false, reading: false };
    const mustWait = (claim: Claim): boolean => {
      const { holder, isForReading } = claim;
      if (holder.bytes > 0 && holder.bytes === held.all.largest) return false;
      if (
        isForReading &&
        (holder.readingBytes === 0 || holder.readingBytes < held.reading.largest)
      ) {
        isBlocked.reading ||= !fitsReads(claim, held);
        if (isBlocked.reading) return true;
      }
      isBlocked.all ||= !fitsAll(claim, held);
      return isBlocked.all;
    };
    this.queue = this.queue.filter((claim) => {
      if (mustWait(claim)) return true;
      claim.grant();
      held = heldBy(this.holders.keys());
      return false;
    });
  }

  /**
   * Every holder calls this at the same steady rate for as long as it lives. Once in each beat, the
   * pool drops dead holders, and tries to make room for the claims at the front of the queue.
   */
  heartbeat(holder: Holder): void {
    const isFirstOfBeat = this.holders.get(holder) === this.beat;
    if (isFirstOfBeat) this.beat++;
    this.holders.set(holder, this.beat);
    if (!isFirstOfBeat) return;
    for (const [other, beat] of this.holders) {
      if (beat < this.beat - MISSED_BEATS) this.forget(other);
    }
    this.serve();
    const firsts = [true, false].flatMap(
      (isForReading) => this.queue.find((claim) => claim.isForReading === isForReading) ?? [],
    );
    for (const first of firsts) this.makeRoom(first, this.firstsAtLastBeat.includes(first));
    this.firstsAtLastBeat = firsts;
  }

  private forget(holder: Holder): void {
    this.holders.delete(holder);
    this.queue = this.queue.filter((claim) => claim.holder !== holder);
  }

  /**
   * Aborts requests that hold memory while doing no work, but only if that frees enough to grant
   * this claim. Those are the requests with a slow client and, if the queue has not moved since the
   * last beat, the requests queued behind the claim. A waiting write is never aborted for a read.
   */
  private makeRoom(claim: Claim, isStuck: boolean): void {
    const place = this.queue.indexOf(claim);
    if (place < 0) return;
    // A heavy claim aborts only stalled clients, not slow ones. Otherwise large transfers over a
    // slow link would keep aborting each other, and none would finish.
    const slow = [...this.holders.keys()].filter(
      ({ client }) => client === "stalled" || (client === "slow" && !isHeavy(claim)),
    );
    const waiting = (isStuck ? this.queue.slice(place) : [])
      .filter(
        (other) => other.holder !== claim.holder && (other.isForReading || !claim.isForReading),
      )
      .map(({ holder }) => holder);
    const idle = new Set([...slow, ...waiting]);
    const fitsBeside = (holders: Iterable<Holder>): boolean => {
      const held = heldBy(holders);
      return fitsAll(claim, held) && fitsReads(claim, held);
    };
    if (!fitsBeside([...this.holders.keys()].filter((holder) => !idle.has(holder)))) return;
    for (const holder of slow) holder.abort(tooBusy());
    for (const holder of waiting.sort((a, b) => b.bytes - a.bytes)) {
      if (!this.queue.includes(claim) || fitsBeside(this.holders.keys())) return;
      holder.abort(tooBusy());
    }
  }
}

type Held = Record<"all" | "reading", { total: number; largest: number }>;

function heldBy(holders: Iterable<Holder>): Held {
  const all = { total: 0, largest: 0 };
  const reading = { total: 0, largest: 0 };
  for (const { bytes, readingBytes } of holders) {
    all.total += bytes;
    all.largest = Math.max(all.largest, bytes);
    reading.total += readingBytes;
    reading.largest = Math.max(reading.largest, readingBytes);
  }
  return { all, reading };
}

/** What all holders except the largest would hold, if a holder of `own` bytes got `extra` more. */
function besideLargest({ total, largest }: Held["all"], own: number, extra: number): number {
  return total + extra - Math.max(largest, own + extra);
}

function fitsAll({ holder, extraBytes }: Claim, { all }: Held): boolean {
  return besideLargest(all, holder.bytes, extraBytes()) <= limits.bytesInFlight;
}

function fitsReads({ holder, extraBytes, isForReading }: Claim, { reading }: Held): boolean {
  return (
    !isForReading ||
    besideLargest(reading, holder.readingBytes, extraBytes()) <= limits.bytesInReads
  );
}

function isHeavy({ holder, extraBytes, isForReading }: Claim): boolean {
  return holder.bytes + extraBytes() > HEAVY_BYTES[isForReading ? "read" : "write"];
}

function goesBefore(a: Claim, b: Claim): boolean {
  const heavier = Number(isHeavy(a)) - Number(isHeavy(b));
  return (heavier || a.holder.arrival - b.holder.arrival) <= 0;
}
