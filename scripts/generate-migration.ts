// Adds a migration for what has changed in the Drizzle schema: npm run db:generate -- NAME
// With --check in place of a name, it fails if a migration is missing, and writes nothing.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const FOLDER = "migrations";
/** drizzle-kit works on a copy of the migrations here. It accepts only a relative path. */
const SCRATCH = "dist/migrations";

const [name = ""] = process.argv.slice(2);
const onlyChecks = name === "--check";
if (!onlyChecks && !/^\w+$/.test(name)) {
  console.error("Name the migration, as in: npm run db:generate -- add_trace_colour");
  process.exit(2);
}

rmSync(SCRATCH, { recursive: true, force: true });
cpSync(FOLDER, SCRATCH, { recursive: true });
execFileSync(
  process.execPath,
  [
    "node_modules/drizzle-kit/bin.cjs",
    "generate",
    "--dialect=sqlite",
    "--schema=src/store/schema.ts",
    `--name=${onlyChecks ? "missing" : name}`,
    `--out=${SCRATCH}`,
  ],
  // drizzle-kit needs the terminal, because it may ask whether a column is new or renamed.
  { stdio: ["inherit", onlyChecks ? "ignore" : "inherit", "inherit"] },
);

const known = readdirSync(FOLDER);
const added = readdirSync(SCRATCH).find((file) => !known.includes(file));
if (added !== undefined && onlyChecks) {
  console.error(
    "No migration has the latest change to the schema. Run: npm run db:generate -- NAME",
  );
  process.exitCode = 1;
} else if (added !== undefined) {
  const path = `${SCRATCH}/${added}`;
  writeFileSync(path, withoutRowIds(readFileSync(path, "utf8")));
  cpSync(SCRATCH, FOLDER, { recursive: true });
  console.log(`Added ${FOLDER}/${added}. Read it, and add any changes that stored rows need.`);
}

/**
 * Makes each new table WITHOUT ROWID, unless its primary key is the row ID. Otherwise the key needs
 * an index, for which D1 bills a second row on each write. drizzle-kit cannot express this itself.
 */
function withoutRowIds(migration: string): string {
  return migration.replace(/CREATE TABLE .*?\n\)/gs, (statement) =>
    statement.includes("integer PRIMARY KEY") ? statement : `${statement} WITHOUT ROWID`,
  );
}
