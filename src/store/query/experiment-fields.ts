import { bytesSql } from "../trace-weights.ts";
import type { Bindings } from "./bindings.ts";
import { type Field, number, splitName, text } from "./field.ts";
import type { Subject } from "./search.ts";

const ATTRIBUTES = new Map([
  ["name", text("t.name")],
  ["experiment_id", number("t.id")],
  ["creation_time", number("t.created_ms")],
  ["last_update_time", number("t.updated_ms")],
]);

function find(name: string, bindings: Bindings): Field | undefined {
  const [prefix, key] = splitName(name);
  if (/^(?:|attr|attributes?)$/.test(prefix)) return ATTRIBUTES.get(key);
  if (!/^tags?$/.test(prefix)) return undefined;
  return text(
    `(SELECT value FROM experiment_tags WHERE experiment_id = t.id AND key = ${bindings.value(key)})`,
  );
}

export const EXPERIMENTS: Subject = {
  table: "experiments",
  id: "t.id",
  isDeleted: "t.is_deleted",
  exists: "NOT t.is_purged",
  // Each tag is loaded in a row with its experiment's own columns.
  weigh: (id) =>
    `(SELECT 500 + total(500 + ${bytesSql("key", "value")}) FROM experiment_tags WHERE experiment_id = ${id})`,
  tiebreak: [
    { sql: "t.created_ms", descending: true },
    { sql: "t.id", descending: false },
  ],
  find,
  examples: "name, creation_time, last_update_time and tags.<key>",
};
