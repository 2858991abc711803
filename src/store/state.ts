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
