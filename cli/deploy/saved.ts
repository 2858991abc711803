import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** What `deploy` remembers, so that later commands need no settings. */
interface Deployment {
  name: string;
  /** Tells apart deployments of one name in two accounts. */
  databaseId: string;
  url?: string;
  /** Only a key that `deploy` made. Cloudflare never shows a secret again. */
  adminKey?: string;
  /** The first deployment began and has not succeeded, so the Worker may exist without an address. */
  isUnfinished?: boolean;
}

export const SAVED_FILE = join(
  process.env.XDG_CONFIG_HOME || join(homedir(), ".config"),
  "spanloft",
  "deployments.json",
);

/** The most recent is last. */
export function savedDeployments(): Deployment[] {
  if (!existsSync(SAVED_FILE)) return [];
  try {
    return JSON.parse(readFileSync(SAVED_FILE, "utf8"));
  } catch {
    // The parser's own message would quote the file, keys and all.
    throw new Error(`${SAVED_FILE} cannot be read as JSON. Mend it, or move it away.`);
  }
}

/** Adds to what is known of a deployment, and gives the whole. */
export function saveDeployment(news: Deployment): Deployment {
  const all = savedDeployments();
  const known = all.find(({ databaseId }) => databaseId === news.databaseId);
  const merged = { ...known, ...news };
  const text = JSON.stringify([...all.filter((each) => each !== known), merged], null, 2);
  mkdirSync(dirname(SAVED_FILE), { recursive: true, mode: 0o700 });
  // By rename, so that a crash cannot leave half a file where the only copy of a key was.
  const draft = `${SAVED_FILE}.${process.pid}`;
  writeFileSync(draft, `${text}\n`, { mode: 0o600 });
  renameSync(draft, SAVED_FILE);
  return merged;
}
