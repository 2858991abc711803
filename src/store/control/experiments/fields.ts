import { sql } from "drizzle-orm";
import { bytesIn } from "../../sql/bound.ts";
import { type Field, numberField, splitName, textField } from "../../sql/search/field.ts";
import type { Listed } from "../../sql/search/subject.ts";
import {
  type Experiment,
  loadExperiments,
  PACKED_EXPERIMENT,
  unpackExperiment,
} from "./experiments.ts";

const ID = sql`t.id`;
const CREATED = sql`t.created_ms`;

const ATTRIBUTES = new Map([
  ["name", textField(sql`t.name`)],
  ["experiment_id", numberField(ID)],
  ["creation_time", numberField(CREATED)],
  ["last_update_time", numberField(sql`t.updated_ms`)],
]);

function find(name: string): Field | undefined {
  const [prefix, key] = splitName(name);
  if (/^(?:|attr|attributes?)$/.test(prefix)) return ATTRIBUTES.get(key);
  if (!/^tags?$/.test(prefix)) return undefined;
  return textField(
    sql`(SELECT value FROM experiment_tags WHERE experiment_id = t.id AND key = ${key})`,
  );
}

export const LISTED_EXPERIMENTS: Listed<Experiment> = {
  table: sql`experiments`,
  id: ID,
  isDeleted: sql`t.is_deleted`,
  exists: sql`NOT t.is_purged`,
  // Each tag is loaded in a row with its experiment's own columns.
  weigh: (id) =>
    sql`(SELECT 500 + total(500 + ${bytesIn("key", "value")}) FROM experiment_tags WHERE experiment_id = ${id})`,
  packed: PACKED_EXPERIMENT,
  unpack: unpackExperiment,
  load: (control, ids) => loadExperiments(control, ids.map(Number)),
  tiebreak: [
    { sql: CREATED, descending: true },
    { sql: ID, descending: false },
  ],
  find,
  examples: "name, creation_time, last_update_time and tags.<key>",
};
