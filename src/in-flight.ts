import { Fault } from "./fault.ts";
import { sumOf } from "./group.ts";
import { KiB, limits } from "./limits.ts";

/** A request that the runtime cancels never releases its lease, so leases also expire. */
const LEASE_MS = 120_000;
/** Requests this small have a little room of their own, so that large ones cannot shut them out. */
const SMALL_BYTES = 256 * KiB;
const ROOM_FOR_SMALL = 32 * SMALL_BYTES;

const leases = new Set<Lease>();

export function tooBusy(): Fault {
  return new Fault("unavailable", "The server is busy with other large requests. Try again.");
}

/** One invocation's share of the memory that all in this isolate have for their data. */
export class Lease {
  private bytes = 0;
  private expiresMs = 0;

  /** How much this one could hold now. One that is alone has no bound. */
  get room(): number {
    const nowMs = Date.now();
    for (const lease of leases) if (lease.expiresMs <= nowMs) leases.delete(lease);
    const others = [...leases].filter((lease) => lease !== this);
    const small = sumOf(others, ({ bytes }) => (bytes <= SMALL_BYTES ? bytes : 0));
    const large = sumOf(others, ({ bytes }) => bytes) - small;
    const shared = large === 0 ? Number.POSITIVE_INFINITY : limits.bytesInFlight - large;
    return Math.max(shared, this.bytes, small < ROOM_FOR_SMALL ? SMALL_BYTES : 0);
  }

  /** Throws `unavailable` if the others leave too little. */
  grow(bytes: number): void {
    if (bytes > this.room) throw tooBusy();
    this.take(Math.max(bytes, this.bytes));
  }

  /** Without asking: for the pass, which requests must not starve. */
  take(bytes: number): void {
    this.bytes = bytes;
    this.expiresMs = Date.now() + LEASE_MS;
    leases.add(this);
  }

  release(): void {
    this.bytes = 0;
    leases.delete(this);
  }
}
