import { Archive } from "./archive/archive.ts";
import { Pass, type PassReport } from "./archive/pass.ts";
import { Lease } from "./in-flight.ts";
import { D1_LIMIT_BYTES, databaseLimitOf, type Env } from "./settings.ts";
import { Database } from "./store/database.ts";

/** The storage that one invocation works on. */
export interface Services {
  db: Database;
  archive: Archive;
  lease: Lease;
}

export function servicesOf(env: Env): Services {
  return {
    db: new Database(env.DB, databaseLimitOf(env) ?? D1_LIMIT_BYTES),
    archive: new Archive(env),
    lease: new Lease(),
  };
}

export function runArchivePass(env: Env): Promise<PassReport> {
  const services = servicesOf(env);
  return new Pass(services, env, Date.now()).run().finally(() => services.lease.release());
}
