import { eq } from "drizzle-orm";
import { Fault } from "../fault.ts";
import { limits } from "../limits.ts";
import { Columns } from "./columns.ts";
import type { Database } from "./database.ts";
import { explainNoExperiment } from "./experiments.ts";
import { knownHashes } from "./known-hashes.ts";
import { apiKeys } from "./schema.ts";

const SHOWN_KEYS = ["id", "name", "scopes", "experimentId", "createdMs"] as const;

export type ApiKey = Pick<typeof apiKeys.$inferSelect, (typeof SHOWN_KEYS)[number]>;

const shown = new Columns(apiKeys, SHOWN_KEYS);
const all = new Columns(apiKeys, ["hash", ...SHOWN_KEYS]);
const SELECT = `SELECT ${shown.select("k")} FROM api_keys k`;

export async function insertKey(db: Database, key: ApiKey, hash: string): Promise<void> {
  const sql = `INSERT INTO api_keys (${all.names()}) SELECT ${all.fromJson("?1")}
    WHERE (SELECT count(*) FROM api_keys) < ${limits.keys} RETURNING 1`;
  const stored = await db
    .all(db.statement(sql, JSON.stringify(all.encode({ ...key, hash }))))
    .catch(explainNoExperiment(key.experimentId ?? 0));
  if (stored.length === 0) throw new Fault("invalid", `At most ${limits.keys} keys can exist.`);
  knownHashes.add(hash);
}

/** A key that may exist is read from D1 every time, so that a revoked one stops at once. */
export async function findKey(db: Database, hash: string): Promise<ApiKey | undefined> {
  if (!(await knownHashes.mayExist(db, hash))) return undefined;
  const [row] = await db.all(db.statement(`${SELECT} WHERE hash = ?1`, hash));
  if (row === undefined) knownHashes.delete(hash);
  return row && shown.decode(row);
}

export async function listKeys(db: Database): Promise<ApiKey[]> {
  return (await db.all(db.statement(`${SELECT} ORDER BY created_ms, id`))).map((row) =>
    shown.decode(row),
  );
}

/** False if there was no such key. */
export async function deleteKey(db: Database, id: string): Promise<boolean> {
  const deleted = await db.orm((orm) =>
    orm.delete(apiKeys).where(eq(apiKeys.id, id)).returning({ id: apiKeys.id }),
  );
  return deleted.length > 0;
}
