import { Archive } from "../bucket/archive.ts";
import { Lease } from "../memory/lease.ts";
import { D1_LIMIT_BYTES, databaseLimitOf, type Env } from "../model/settings.ts";
import { type Caller, type Control, Database, type Volume } from "./sql/database.ts";

// Code outside the store passes databases around and tells their errors apart, but writes no SQL.
export { DatabaseFull, wasAborted } from "./sql/errors.ts";
export type { Control, Database, Volume };

/** Everything that one invocation reads and writes, and the memory that it holds for that. */
export interface Storage {
  control: Control;
  volume: Volume;
  /** The database whose ledger lists the objects in the bucket. Control and volume share it. */
  ledger: Database;
  archive: Archive;
  lease: Lease;
}

/** The binding `DB` is both the control database and the only volume. */
export function openStorage(env: Env): Storage {
  const lease = new Lease();
  const limitBytes = databaseLimitOf(env) ?? D1_LIMIT_BYTES;
  const connection = { name: "DB", d1: env.DB, limitBytes, lease, tally: { calls: 0 } };
  const open = <Role extends string>(): Database<Role> => new Database(connection);
  return { control: open(), volume: open(), ledger: open(), archive: new Archive(env), lease };
}

/** A view in which the traces and runs that the key does not reach do not exist. */
export function confine(storage: Storage, caller: Caller): Storage {
  const { control, volume } = storage;
  return { ...storage, control: control.confine(caller), volume: volume.confine(caller) };
}
