import { sql } from "drizzle-orm";
import { PROMPT_TAGS } from "../../../model/prompt.ts";
import type { Control } from "../../sql/database.ts";
import { exactly } from "../../sql/search/condition.ts";
import { type Field, numberField, textField } from "../../sql/search/field.ts";
import type { Listed } from "../../sql/search/subject.ts";
import { attributesAndTags, CREATED, NAME, tagField, UPDATED } from "../items/fields.ts";
import {
  latestVersionOf,
  PROMPT_VERSIONS,
  PROMPTS,
  type Prompt,
  type PromptVersion,
} from "./prompts.ts";

const TIMES = { creation_timestamp: CREATED, last_updated_timestamp: UPDATED, timestamp: UPDATED };
const LINKS = textField(sql`nullif(',' || trim(t.experiment_ids, '[]') || ',', ',,')`);
const VERSION = sql`t.version`;
const NAME_OF_VERSION = sql`(SELECT name FROM prompts WHERE id = t.prompt_id)`;

export function promptSubject(control: Control): Listed<Prompt> {
  const findTag = (key: string): Field => (key === PROMPT_TAGS.links ? LINKS : tagField(key));
  return {
    ...PROMPTS.subject(control, {
      find: attributesAndTags({ name: NAME, ...TIMES }, findTag),
      examples: "name, last_updated_timestamp and tags.<key>",
      tiebreak: [{ sql: NAME.sql, descending: false }],
    }),
    // A prompt is listed with its latest version.
    weigh: (id) => sql`(SELECT ${PROMPTS.weight} FROM prompts WHERE id = ${id})
      + (SELECT total(${PROMPT_VERSIONS.weight}) FROM prompt_versions
        WHERE prompt_id = ${id} AND version = ${latestVersionOf(id)})`,
  };
}

const VERSION_ATTRIBUTES = {
  name: {
    sql: NAME_OF_VERSION,
    // This form lets SQLite go straight to the versions of one prompt.
    compare: ({ operator, values }) =>
      operator === "="
        ? exactly(sql`t.prompt_id = (SELECT id FROM prompts WHERE name = ${values[0]?.text})`)
        : undefined,
  } satisfies Field,
  version_number: numberField(VERSION),
  source_path: textField(sql`t.source`),
  // Only a model's version comes from a run.
  run_id: textField(sql`''`),
  ...TIMES,
};

export function promptVersionSubject(control: Control): Listed<PromptVersion> {
  return PROMPT_VERSIONS.subject(control, {
    find: attributesAndTags(VERSION_ATTRIBUTES),
    examples: "name, version_number, creation_timestamp and tags.<key>",
    tiebreak: [
      { sql: NAME_OF_VERSION, descending: false },
      { sql: VERSION, descending: true },
    ],
  });
}
