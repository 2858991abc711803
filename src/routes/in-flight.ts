import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";

/** A request that the runtime cancels never releases its lease, so leases also expire. */
const LEASE_MS = 120_000;

const leases = new Set<Lease>();

/** One request's share of the memory that all requests in this isolate have for their bodies. */
export class Lease {
  private bytes = 0;
  private expiresMs = 0;

  /** Throws `unavailable` if the others leave too little. A request alone always has room. */
  resize(bytes: number): void {
    const nowMs = Date.now();
    let others = 0;
    for (const lease of leases) {
      if (lease.expiresMs <= nowMs) leases.delete(lease);
      else if (lease !== this) others += lease.bytes;
    }
    if (others > 0 && bytes > this.bytes && others + bytes > limits.bytesInFlight) {
      throw new Fault("unavailable", "The server is busy with other large requests. Try again.");
    }
    this.bytes = bytes;
    this.expiresMs = nowMs + LEASE_MS;
    leases.add(this);
  }

  release(): void {
    leases.delete(this);
  }
}
