import { Fault } from "./fault.ts";
import { limits } from "./limits.ts";

// Decides which invocation in this isolate may hold how much. The rule is that all of them but the
// largest must fit in `limits.bytesInFlight`. The largest never waits, so a request of any allowed
// size can be served, and many half-read bodies cannot all wait for each other.

/** A request that wants more than this lets the smaller ones go first. */
const HEAVY_BYTES = limits.bytesInFlight / 2;
/** A holder that has missed this many beats was killed by the runtime. */
const MISSED_BEATS = 4;

export interface Holder {
  readonly bytes: number;
  /** Lower for an earlier request. */
  readonly arrival: number;
  /** Whether it is waiting for a client that has been slow. */
  readonly hasSlowClient: boolean;
  /** Ends what it waits for with this fault, and leaves the pool. */
  abort(fault: Fault): void;
}

/** A holder's wish for more. */
export interface Claim {
  holder: Holder;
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
  private line: Claim[] = [];
  private firstAtLastBeat: Claim | undefined;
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
    const before = this.line.findLastIndex((other) => goesBefore(other, claim));
    this.line.splice(before + 1, 0, claim);
    this.serve();
    if (this.line.length > limits.waitingRequests) this.line.at(-1)?.holder.abort(tooBusy());
  }

  /** Call this whenever a holder has shrunk. */
  serve(): void {
    if (this.line.length === 0) return;
    let usage = usageOf(this.holders.keys());
    let isBlocked = false;
    this.line = this.line.filter((claim) => {
      if (!isLargest(claim, usage) && (isBlocked || !fits(claim, usage))) {
        isBlocked = true;
        return true;
      }
      const total = usage.total + claim.extraBytes();
      claim.grant();
      usage = { total, largest: Math.max(usage.largest, claim.holder.bytes) };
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
    this.makeRoom();
  }

  private forget(holder: Holder): void {
    this.holders.delete(holder);
    this.line = this.line.filter((claim) => claim.holder !== holder);
  }

  /** Ends requests that hold memory and do no work, if that lets the first in line go on. */
  private makeRoom(): void {
    const [first, ...behind] = this.line;
    const isStuck = first === this.firstAtLastBeat;
    this.firstAtLastBeat = first;
    if (first === undefined) return;
    const slow = [...this.holders.keys()].filter((holder) => holder.hasSlowClient);
    const waiting = (isStuck ? behind : [])
      .map(({ holder }) => holder)
      .filter((holder) => holder !== first.holder);
    const idle = new Set([...slow, ...waiting]);
    const busy = [...this.holders.keys()].filter((holder) => !idle.has(holder));
    if (!fits(first, usageOf(busy))) return;
    for (const holder of slow) holder.abort(tooBusy());
    for (const holder of waiting.sort((a, b) => b.bytes - a.bytes)) {
      if (this.line[0] === first) holder.abort(tooBusy());
    }
  }
}

interface Usage {
  total: number;
  largest: number;
}

function usageOf(holders: Iterable<Holder>): Usage {
  const usage = { total: 0, largest: 0 };
  for (const { bytes } of holders) {
    usage.total += bytes;
    usage.largest = Math.max(usage.largest, bytes);
  }
  return usage;
}

function wantedBy({ holder, extraBytes }: Claim): number {
  return holder.bytes + extraBytes();
}

function isLargest({ holder }: Claim, { largest }: Usage): boolean {
  return holder.bytes === largest;
}

function fits(claim: Claim, { total, largest }: Usage): boolean {
  return total + claim.extraBytes() - Math.max(largest, wantedBy(claim)) <= limits.bytesInFlight;
}

function goesBefore(a: Claim, b: Claim): boolean {
  const heavier = Number(wantedBy(a) > HEAVY_BYTES) - Number(wantedBy(b) > HEAVY_BYTES);
  return (heavier || a.holder.arrival - b.holder.arrival) <= 0;
}
