import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./project.ts";

const FOLDER = join(ROOT, "migrations");

/** Applied migrations are recorded in the same table that wrangler uses for a deployed database. */
const CREATE_TABLE = `CREATE TABLE IF NOT EXISTS d1_migrations (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT UNIQUE,
  applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)`;

/** Applies the migrations that the database lacks, each in one transaction. */
export async function migrate(d1: D1Database): Promise<void> {
  await d1.prepare(CREATE_TABLE).run();
  const applied = (await d1.prepare("SELECT name FROM d1_migrations").raw<string[]>()).flat();
  const known = readdirSync(FOLDER).filter((name) => name.endsWith(".sql"));
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new Error(
      `A later version of Spanloft has migrated this data folder (${unknown}), and this one ` +
        "could damage it. Install that version, or choose another folder with --data.",
    );
  }
  for (const name of known.sort()) {
    if (applied.includes(name)) continue;
    const statements = readFileSync(join(FOLDER, name), "utf8").split("--> statement-breakpoint");
    await d1.batch([
      ...statements.map((statement) => d1.prepare(statement)),
      d1.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name),
    ]);
  }
}
