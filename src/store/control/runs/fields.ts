import { sql } from "drizzle-orm";
import { bytesIn, jsonMember } from "../../sql/bound.ts";
import { type Field, numberField, splitName, textField } from "../../sql/search/field.ts";
import { START } from "../../sql/search/start-range.ts";
import type { Listed } from "../../sql/search/subject.ts";
import { metricField } from "./metric-field.ts";
import { loadRuns, PACKED_RUN, RUN_IS_DELETED, RUN_NAME_TAG, type Run, unpackRun } from "./runs.ts";

const ID = sql`t.id`;

const ATTRIBUTES = new Map([
  ["run_id", textField(ID)],
  ["status", textField(sql`t.status`)],
  ["user_id", textField(sql`t.user_id`)],
  ["start_time", numberField(START)],
  ["created", numberField(START)],
  ["end_time", numberField(sql`t.end_ms`)],
]);

const INPUT_COLUMNS = new Map([
  ["name", sql`(input.value ->> '$.dataset.name')`],
  ["digest", sql`(input.value ->> '$.dataset.digest')`],
  [
    "context",
    sql`(SELECT tag.value ->> 'value' FROM json_each(input.value, '$.tags') tag
      WHERE tag.value ->> 'key' = 'mlflow.data.context')`,
  ],
]);

function find(name: string): Field | undefined {
  const [prefix, key] = splitName(name);
  if (/^(?:|attr|attributes?|run)$/.test(prefix)) {
    if (/^run[_ ]name$/i.test(key)) return textField(jsonMember(sql`t.tags`, RUN_NAME_TAG));
    return ATTRIBUTES.get(key.toLowerCase());
  }
  if (/^tags?$/.test(prefix)) return textField(jsonMember(sql`t.tags`, key));
  if (/^param(?:eter)?s?$/.test(prefix)) return textField(jsonMember(sql`t.params`, key));
  if (/^metrics?$/.test(prefix)) {
    // A point starts with its value.
    return metricField(sql`${jsonMember(sql`t.metrics`, key)} ->> 0`);
  }
  const column = /^datasets?$/.test(prefix) ? INPUT_COLUMNS.get(key) : undefined;
  return column && { sql: column, children: { rows: sql`json_each(t.inputs) input WHERE true` } };
}

export const LISTED_RUNS: Listed<Run> = {
  table: sql`runs`,
  id: ID,
  isDeleted: RUN_IS_DELETED,
  weigh: (id) =>
    sql`(SELECT 500 + ${bytesIn("tags", "params", "metrics", "inputs")} FROM runs WHERE id = ${id})`,
  packed: PACKED_RUN,
  unpack: unpackRun,
  load: loadRuns,
  tiebreak: [
    { sql: START, descending: true },
    { sql: ID, descending: false },
  ],
  find,
  examples: "run_name, status, start_time, tags.<key>, params.<key> and metrics.<key>",
};
