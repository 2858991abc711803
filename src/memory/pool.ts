import { Fault } from "../model/fault.ts";
import { limits, MiB } from "../model/limits.ts";

// Decides which invocation in this isolate may hold how much. The rule is that all of them but the
// largest must fit in `limits.bytesInFlight`. The largest never waits, so a request of any allowed
// size can be served, and many half-read bodies cannot all wait for each other. The same rule
// holds what is taken for reading to `limits.bytesInReads`.

/** A request that wants more than this lets the smaller ones go first. */
const HEAVY_BYTES = { write: 16 * MiB, read: 4 * MiB };
/** A holder that has missed this many beats was killed by the runtime. */
const MISSED_BEATS = 4;

export interface Holder {
  readonly bytes: number;
  /** The part of that which is for reading stored data. */
  readonly readingBytes: number;
  /** Lower for an earlier request. */
  readonly arrival: number;
  /** Set while it waits for a client that has been slow all along, or that has stopped. */
  readonly client: "slow" | "stalled" | undefined;
  /** Ends what it waits for with this fault, and leaves the pool. */
  abort(fault: Fault): void;
}

/** A holder's wish for more. */
interface Claim {
  holder: Holder;
  isForReading: boolean;
  /** How much more it wants, as of now. */
  extraBytes(): number;
  grant(): void;
}

export function tooBusy(): Fault {
  return new Fault("unavailable", "The server is busy with other requests. Try again.");
}

export class MemoryPool {
  /** Each with the beat at which it was last known to be alive. */
  private readonly holders = new Map<Holder, number>();
  private queue: Claim[] = [];
  private firstsAtLastBeat: Claim[] = [];
  /**
   * Time as the living holders have counted it. By the wall clock they would all seem dead after
   * one request had kept the CPU for some seconds.
   */
  private beat = 0;

  join(holder: Holder): void {
    if (!this.holders.has(holder)) this.holders.set(holder, this.beat);
  }

  leave(holder: Holder): void {
    this.forget(holder);
    this.serve();
  }

  /** Grants the claim at once if it can be, and otherwise when its turn comes. */
  ask(claim: Claim): void {
    const before = this.queue.findLastIndex((other) => goesBefore(other, claim));
    this.queue.splice(before + 1, 0, claim);
    this.serve();
    if (this.queue.length > limits.waitingRequests) this.queue.at(-1)?.holder.abort(tooBusy());
  }

  /** Call this whenever a holder has shrunk. */
  serve(): void {
    if (this.queue.length === 0) return;
    let held = heldBy(this.holders.keys());
    // Nobody passes a claim that waits, except that a write passes a read that waits for reads.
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

  /** Every holder calls this at one steady rate for as long as it lives. */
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
   * Ends requests that hold memory and do no work, if that lets this claim be granted: those with a
   * slow client, and if the line is stuck, those that wait behind it. A read ends no waiting write.
   */
  private makeRoom(claim: Claim, isStuck: boolean): void {
    const place = this.queue.indexOf(claim);
    if (place < 0) return;
    // Large transfers over a slow link would otherwise end each other, and none would finish.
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

/** What all but the largest would hold, if one that has `own` got `extra`. */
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
