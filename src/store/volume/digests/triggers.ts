import { createHash } from "node:crypto";
import { getTableColumns, getTableName, type SQL, sql } from "drizzle-orm";
import type { SQLiteTable } from "drizzle-orm/sqlite-core";
import { HOUR_MS } from "../../../model/time.ts";
import type { Volume } from "../../sql/database.ts";
import { queriesOf } from "../../sql/steps.ts";
import { assessments, labels } from "../annotations/tables.ts";
import { boundScope, compileFilter, selectCells } from "../queries/metrics.ts";
import { spans, traces } from "../traces/tables.ts";
import { FORMAT } from "./format.ts";
import { finestOf, queryOf, SECTIONS, type Section, sectionOfTag } from "./sections.ts";

// Triggers delete an hour's digest, and make the hour due, in the transaction that changes any of its
// traces. So no write has to know of digests.
//
// A pass makes the triggers. A migration cannot, because D1's HTTP API may split a trigger at its inner
// semicolons: https://github.com/cloudflare/workers-sdk/issues/15690. Digests are read only while all
// the triggers are there, so it does no harm if a migration drops some.

interface Watched {
  table: SQLiteTable;
  events: ("INSERT" | "UPDATE" | "DELETE")[];
  /** Selects the experiment and the hour of a row's trace. */
  hourOf(row: string): string;
  /** Matches the columns that no section reads, and that a pass changes. Any other counts. */
  ignored?: RegExp;
}

const ofTrace = (condition: string): string =>
  `SELECT experiment_id, start_ms / ${HOUR_MS} FROM traces WHERE ${condition}`;

const ANNOTATIONS: Omit<Watched, "table"> = {
  events: ["INSERT", "UPDATE", "DELETE"],
  hourOf: (row) => ofTrace(`trace_id = ${row}.trace_id`),
  ignored: /^early_/,
};

const WATCHED: Watched[] = [
  {
    table: traces,
    events: ["INSERT", "UPDATE", "DELETE"],
    hourOf: (row) => `SELECT ${row}.experiment_id, ${row}.start_ms / ${HOUR_MS} WHERE true`,
    ignored: /^(?:archived_revision|archival_failed|ranges|edits|is_unclaimed|\w+_preview)$/,
  },
  // A span comes only with a new revision of its trace, and goes only with its trace.
  { table: spans, events: ["UPDATE"], hourOf: (row) => ofTrace(`key = ${row}.trace_key`) },
  { table: assessments, ...ANNOTATIONS },
  { table: labels, ...ANNOTATIONS },
];

const ROWS_OF = { INSERT: ["new"], UPDATE: ["old", "new"], DELETE: ["old"] };

const TRIGGERS = WATCHED.flatMap(({ table, events, hourOf, ignored }) => {
  const tableName = getTableName(table);
  const columns = Object.values(getTableColumns(table))
    .filter(({ name, generated }) => !generated && !ignored?.test(name))
    .map(({ name }) => name);
  const makeDue = (row: string): string => `
    DELETE FROM digests WHERE (experiment_id, hour) = (${hourOf(row)});
    INSERT INTO due_hours (experiment_id, hour) ${hourOf(row)}
      ON CONFLICT DO UPDATE SET stamp = NULL WHERE stamp NOTNULL;`;
  return events.map((event) => ({
    name: `digests_${tableName}_${event.toLowerCase()}`,
    when: `AFTER ${event === "UPDATE" ? `UPDATE OF ${columns.join()}` : event} ON ${tableName}`,
    body: ROWS_OF[event].map(makeDue).join(""),
  }));
});

let knownEdition: string | undefined;

/**
 * A hash of all that decides what a digest holds, which each trigger has in its text. So a version
 * that changes the meaning of a metric does not read the digests of the one before.
 */
function edition(): string {
  const textOf = (section: Section): unknown => {
    const query = queryOf(finestOf(section));
    const [statement] = queriesOf(selectCells(query, compileFilter(query), boundScope([])));
    return [section.name, section.filter, statement?.text];
  };
  knownEdition ??= createHash("sha256")
    .update(
      JSON.stringify([FORMAT, TRIGGERS, [...SECTIONS, sectionOfTag("any") as Section].map(textOf)]),
    )
    .digest("hex")
    .slice(0, 16);
  return knownEdition;
}

/** Holds if the volume has all the triggers of this version. */
export function isWatched(): SQL {
  return sql`((SELECT count(*) FROM sqlite_schema WHERE type = 'trigger' AND instr(sql, ${edition()})) = ${TRIGGERS.length})`;
}

/** Makes the triggers. Changes may have gone unseen without them, so every hour becomes due. */
export async function startWatching(volume: Volume): Promise<void> {
  await volume.repeatable().transact("digests.watch", {
    triggers: TRIGGERS.flatMap(({ name, when, body }) => [
      sql.raw(`DROP TRIGGER IF EXISTS ${name}`),
      sql.raw(`CREATE TRIGGER ${name} ${when} WHEN '${edition()}' NOTNULL BEGIN ${body} END`),
    ]),
    digests: sql`DELETE FROM digests`,
    stamps: sql`DELETE FROM due_hours`,
    due: sql.raw(`INSERT INTO due_hours (experiment_id, hour)
      SELECT DISTINCT * FROM (${ofTrace("true")})`),
  });
}
