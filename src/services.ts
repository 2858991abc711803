import { Archive } from "./archive/archive.ts";
import { Pass, type PassReport } from "./archive/pass.ts";
import { archiveAfterOf, type Env } from "./settings.ts";
import { Database } from "./store/database.ts";

/** The storage that one invocation works on. */
export interface Services {
  db: Database;
  archive: Archive;
}

export function servicesOf(env: Env): Services {
  return { db: new Database(env.DB), archive: new Archive(env) };
}

export function runArchivePass(env: Env): Promise<PassReport> {
  const { db, archive } = servicesOf(env);
  return new Pass(db, archive, archiveAfterOf(env), Date.now()).run();
}
