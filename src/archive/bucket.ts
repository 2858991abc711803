import { Fault } from "../fault.ts";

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
}

/** Names the kind of failure only: a store's own message may quote the access key. */
export function bucketFailed(action: string, error: unknown): Fault {
  const kind = error instanceof Error ? error.name : "unknown error";
  return new Fault("unavailable", `The archive bucket failed to ${action} (${kind}). Try again.`);
}
