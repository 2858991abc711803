import type { Services } from "../services.ts";

/** A share of an invocation. Bytes stand for CPU time, which a Worker cannot read. */
export class Budget {
  private readonly lastCall: number;
  private bytesLeft: number;

  constructor(
    private readonly services: Services,
    { calls, bytes }: { calls: number; bytes: number },
  ) {
    this.lastCall = services.db.calls + calls;
    this.bytesLeft = bytes;
  }

  get isSpent(): boolean {
    return this.services.db.calls >= this.lastCall || this.bytesLeft <= 0;
  }

  spend(bytes: number): void {
    this.bytesLeft -= bytes;
  }
}
