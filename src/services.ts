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
  const lease = new Lease();
  return {
    db: new Database(env.DB, databaseLimitOf(env) ?? D1_LIMIT_BYTES, lease),
    archive: new Archive(env),
    lease,
  };
}

export function runArchivePass(env: Env): Promise<PassReport> {
  const services = servicesOf(env);
  services.lease.take(0);
  return new Pass(services, env, Date.now()).run().finally(() => services.lease.release());
}
