import { RUN_IS_DELETED, RUN_NAME_TAG } from "../runs.ts";
import { bytesSql } from "../trace-weights.ts";
import type { Bindings } from "./bindings.ts";
import { type Field, number, splitName, text } from "./field.ts";
import type { Subject } from "./search.ts";

const ATTRIBUTES = new Map([
  ["run_id", text("t.id")],
  ["status", text("t.status")],
  ["user_id", text("t.user_id")],
  ["start_time", number("t.start_ms")],
  ["created", number("t.start_ms")],
  ["end_time", number("t.end_ms")],
]);

const INPUT_COLUMNS = new Map([
  ["name", "d.value ->> '$.dataset.name'"],
  ["digest", "d.value ->> '$.dataset.digest'"],
  [
    "context",
    `(SELECT tag.value ->> 'value' FROM json_each(d.value, '$.tags') tag
      WHERE tag.value ->> 'key' = 'mlflow.data.context')`,
  ],
]);

function find(name: string, bindings: Bindings): Field | undefined {
  const [prefix, key] = splitName(name);
  if (/^(?:|attr|attributes?|run)$/.test(prefix)) {
    if (/^run[_ ]name$/i.test(key)) return text(bindings.member("t.tags", RUN_NAME_TAG));
    return ATTRIBUTES.get(key.toLowerCase());
  }
  if (/^tags?$/.test(prefix)) return text(bindings.member("t.tags", key));
  if (/^param(?:eter)?s?$/.test(prefix)) return text(bindings.member("t.params", key));
  if (/^metrics?$/.test(prefix)) {
    // SQLite reads the text NaN as NULL. An infinity could not go into a page token.
    const value = `${bindings.member("t.metrics", key)} ->> 0 ->> '$'`;
    return number(`max(min(${value}, 1e308), -1e308)`);
  }
  const column = /^datasets?$/.test(prefix) ? INPUT_COLUMNS.get(key) : undefined;
  const scope = { rows: "json_each(t.inputs) d WHERE true" };
  return column === undefined ? undefined : { ...text(`(${column})`), scope };
}

export const RUNS: Subject = {
  table: "runs",
  id: "t.id",
  isDeleted: RUN_IS_DELETED,
  weigh: (id) =>
    `(SELECT 500 + ${bytesSql("tags", "params", "metrics", "inputs")} FROM runs WHERE id = ${id})`,
  tiebreak: [
    { sql: "t.start_ms", descending: true },
    { sql: "t.id", descending: false },
  ],
  find,
  examples: "run_name, status, start_time, tags.<key>, params.<key> and metrics.<key>",
};
