import { Fault } from "../fault.ts";

export const LIST_SIZE = 1000;

export interface ByteRange {
  offset: number;
  length: number;
}

/** Object storage under one prefix. Every method is safe to repeat, and fails as `unavailable`. */
export interface Bucket {
  /** Returns once the store holds exactly these bytes: it checks them against their MD5. */
  put(key: string, bytes: Uint8Array): Promise<void>;
  /** Undefined means that the object does not exist, and nothing else does. */
  get(key: string, range?: ByteRange): Promise<Buffer | undefined>;
  /** Deleting an object that does not exist succeeds. */
  delete(key: string): Promise<void>;
  /** The next `LIST_SIZE` keys with this prefix, in order. Fewer means that there are no more. */
  list(prefix: string, after: string): Promise<string[]>;
}

/** Names the kind of failure only: a store's own message may quote the access key. */
export function bucketFailed(action: string, error: unknown): Fault {
  const kind = error instanceof Error ? error.name : "unknown error";
  return new Fault("unavailable", `The archive bucket failed to ${action} (${kind}). Try again.`);
}

/** A store may give fewer keys than it was asked for, and still have more. */
export async function listPage(
  after: string,
  ask: (after: string, limit: number) => Promise<[keys: string[], hasMore: boolean]>,
): Promise<string[]> {
  const keys: string[] = [];
  for (let hasMore = true; hasMore && keys.length < LIST_SIZE; ) {
    const [some, more] = await ask(keys.at(-1) ?? after, LIST_SIZE - keys.length);
    keys.push(...some);
    hasMore = more;
  }
  return keys;
}
