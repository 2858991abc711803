import { Archive } from "./archive/archive.ts";
import { Pass, type PassReport } from "./archive/pass.ts";
import { D1_LIMIT_BYTES, databaseLimitOf, type Env } from "./settings.ts";
import { Database } from "./store/database.ts";

/** The storage that one invocation works on. */
export interface Services {
  db: Database;
  archive: Archive;
}

export function servicesOf(env: Env): Services {
  return {
    db: new Database(env.DB, databaseLimitOf(env) ?? D1_LIMIT_BYTES),
    archive: new Archive(env),
  };
}

export function runArchivePass(env: Env): Promise<PassReport> {
  return new Pass(servicesOf(env), env, Date.now()).run();
}
