import { eq, sql } from "drizzle-orm";
import type { Control } from "../sql/database.ts";
import { serverState } from "../sql/state.ts";
import { orm } from "../sql/steps.ts";

/** One JSON value in the control database. */
export class State<T> {
  constructor(private readonly key: string) {}

  async load(control: Control): Promise<T | undefined> {
    const [row] = await control.query(
      "state.load",
      orm.select().from(serverState).where(eq(serverState.key, this.key)),
    );
    return row && JSON.parse(row.value);
  }

  async save(control: Control, value: T): Promise<void> {
    await control.query(
      "state.save",
      sql`INSERT OR REPLACE INTO server_state VALUES (${this.key}, ${JSON.stringify(value)})`,
    );
  }

  async clear(control: Control): Promise<void> {
    await control.query(
      "state.clear",
      orm.delete(serverState).where(eq(serverState.key, this.key)),
    );
  }
}
