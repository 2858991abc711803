import type { Storage } from "../store/storage.ts";

/**
 * A share of an invocation's D1 calls and CPU time. A Worker cannot read its own CPU time, so we
 * count the bytes that it handles instead.
 */
export class Budget {
  private readonly lastCall: number;
  private bytesLeft: number;

  constructor(
    private readonly storage: Storage,
    { calls, bytes }: { calls: number; bytes: number },
  ) {
    this.lastCall = storage.volume.calls + calls;
    this.bytesLeft = bytes;
  }

  get isSpent(): boolean {
    return this.storage.volume.calls >= this.lastCall || this.bytesLeft <= 0;
  }

  spend(bytes: number): void {
    this.bytesLeft -= bytes;
  }
}
