import type { Database } from "./database.ts";

/** One JSON value of the server's own. */
export class State<T> {
  constructor(private readonly key: string) {}

  async load(db: Database): Promise<T | undefined> {
    const [row] = await db.all(
      db.statement("SELECT value FROM server_state WHERE key = ?1", this.key),
    );
    return row && JSON.parse(row.value as string);
  }

  async save(db: Database, value: T): Promise<void> {
    const sql = "INSERT OR REPLACE INTO server_state (key, value) VALUES (?1, ?2)";
    await db.all(db.statement(sql, this.key, JSON.stringify(value)));
  }

  async clear(db: Database): Promise<void> {
    await db.all(db.statement("DELETE FROM server_state WHERE key = ?1", this.key));
  }
}

/** SQL for a text that changes whenever a price, a policy or the set of deleted experiments does. See store/rules.ts. */
export const RULES_VERSION = "coalesce((SELECT value FROM server_state WHERE key = 'rules'), '')";

export function touchRules(db: Database): D1PreparedStatement {
  return db.statement("INSERT OR REPLACE INTO server_state VALUES ('rules', hex(randomblob(8)))");
}
