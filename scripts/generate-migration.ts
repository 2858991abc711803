// Writes the first migration again from the Drizzle schema. Nothing is released, so there is no
// database to migrate from. With --check, fails if the migration on disk is not that one.
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const SCRATCH = "dist/migrations";
const FILE = "0000_init.sql";

// What drizzle-kit cannot express.
const WITHOUT_ROWID = [
  "spans",
  "experiment_tags",
  "prices",
  "labels",
  "run_metrics",
  "records",
  "api_keys",
  "server_state",
];
const SEED = `--> statement-breakpoint
INSERT INTO \`experiments\` (\`id\`, \`name\`, \`created_ms\`, \`updated_ms\`)
VALUES (0, 'Default', unixepoch() * 1000, unixepoch() * 1000);
`;

rmSync(SCRATCH, { recursive: true, force: true });
execFileSync(process.execPath, [
  "node_modules/drizzle-kit/bin.cjs",
  "generate",
  "--dialect=sqlite",
  "--schema=src/store/schema.ts",
  "--name=init",
  `--out=${SCRATCH}`,
]);

const generated = readFileSync(`${SCRATCH}/${FILE}`, "utf8");
const migration =
  generated.replace(/CREATE TABLE `(\w+)` \(.*?\n\)/gs, (statement, table) =>
    WITHOUT_ROWID.includes(table) ? `${statement} WITHOUT ROWID` : statement,
  ) + SEED;

if (!process.argv.includes("--check")) {
  writeFileSync(`${SCRATCH}/${FILE}`, migration);
  cpSync(SCRATCH, "migrations", { recursive: true });
} else if (readFileSync(`migrations/${FILE}`, "utf8") !== migration) {
  console.error("The migration does not match src/store/schema.ts. Run: npm run db:generate");
  process.exitCode = 1;
}
