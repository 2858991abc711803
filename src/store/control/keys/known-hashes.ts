import { Fault } from "../../../model/fault.ts";
import { type Control, cachedPerDatabase } from "../../sql/database.ts";
import { orm } from "../../sql/steps.ts";
import { apiKeys } from "../tables.ts";

/**
 * The pause between two refreshes. It grows with the number of keys and of waiting requests. So a
 * single new or mistyped key is answered soon, and a flood costs only one D1 call a second.
 */
const PAUSE_MS = { least: 100, forKey: 1, forRequest: 20, most: 1000 };
const POLL_MS = 50;
/** A request gives up after this many, if D1 does not answer. */
const MAX_POLLS = 80;
/** This many requests may wait for one refresh. Each holds a little memory while it does. */
const MAX_WAITING = 500;

/** The hashes of the keys that exist, as this isolate last saw them. */
class KnownHashes {
  private hashes = new Set<string>();
  /** Refreshes are numbered in the order in which they start. */
  private lastStarted = 0;
  private lastFinished = 0;
  private startedMs = Number.NEGATIVE_INFINITY;
  private waiting = 0;

  add(hash: string): void {
    this.hashes.add(hash);
  }

  delete(hash: string): void {
    this.hashes.delete(hash);
  }

  /**
   * Another isolate may just have made the key. So the answer is false only after a refresh that
   * started later than this call, which all the requests with unknown keys share.
   */
  async mayExist(control: Control, hash: string): Promise<boolean> {
    const startedBefore = this.lastStarted;
    // Each request polls, as a promise would never settle if the request that made it were killed.
    for (let polls = 0; !this.hashes.has(hash); polls++) {
      if (this.lastFinished > startedBefore) return false;
      if (polls >= MAX_POLLS) throw cannotTell();
      if (performance.now() >= this.startedMs + this.pauseMs) await this.refresh(control);
      else if (polls === 0 && ++this.waiting > MAX_WAITING) throw cannotTell();
      else await scheduler.wait(POLL_MS);
    }
    return true;
  }

  private get pauseMs(): number {
    const { least, forKey, forRequest, most } = PAUSE_MS;
    return Math.min(least + forKey * this.hashes.size + forRequest * this.waiting, most);
  }

  private async refresh(control: Control): Promise<void> {
    const number = ++this.lastStarted;
    this.startedMs = performance.now();
    this.waiting = 0;
    const rows = await control.query(
      "keys.listHashes",
      orm.select({ hash: apiKeys.hash }).from(apiKeys),
    );
    if (number < this.lastFinished) return;
    this.lastFinished = number;
    this.hashes = new Set(rows.map(({ hash }) => hash));
  }
}

/** This is a 503, because a 401 would make a sender with a valid new key drop its spans. */
function cannotTell(): Fault {
  return new Fault("unavailable", "The key could not be checked yet. Try again.");
}

export const knownHashes = cachedPerDatabase(() => new KnownHashes());
