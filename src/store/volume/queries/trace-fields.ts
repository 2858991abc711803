import { and, type SQL, sql } from "drizzle-orm";
import { COST_KEYS, COST_NAMES, type CostKey, PICO } from "../../../model/cost.ts";
import { QUIET_MS } from "../../../model/trace.ts";
import { METADATA, TAGS } from "../../../model/trace-keys.ts";
import { USAGE_KEYS, USAGE_NAMES, type UsageKey } from "../../../model/usage.ts";
import { member } from "../../../otlp/value.ts";
import { unwrapJson } from "../../../otlp/value-json.ts";
import { dollarsOf, durationMsOf } from "../../../search/quantities.ts";
import { type Comparison, invalidAt, isAmong, NULL_TESTS } from "../../../search/syntax.ts";
import { asNumber } from "../../../translate/values.ts";
import { idList, jsonMember } from "../../sql/bound.ts";
import { type Condition, exactly } from "../../sql/search/condition.ts";
import {
  asTotal,
  choiceField,
  type Field,
  instantField,
  numberField,
  splitName,
  textField,
  valueList,
} from "../../sql/search/field.ts";
import { START } from "../../sql/search/start-range.ts";
import type { Subject } from "../../sql/search/subject.ts";
import { traces } from "../traces/tables.ts";
import { findAssessmentField, ISSUE_ID, namedAssessment } from "./assessment-fields.ts";
import { findSpanField, SPANS } from "./span-fields.ts";

// Each field computes in SQL the same value that the API shows for a trace. A property test checks
// that the two agree.

const TRACE_ID = sql`('tr-' || lower(hex(t.trace_id)))`;
export const DURATION_MS = sql`max(t.end_ms - t.start_ms, 0)`;
const IS_INCOMPLETE = sql`(t.has_orphans OR t.is_open OR t.span_count < coalesce(nullif(t.stated_span_count, 0), 1))`;

export function currentState(): SQL {
  return sql`iif(t.is_open AND t.received_ms > ${Date.now() - QUIET_MS}, 'IN_PROGRESS', t.state)`;
}

/** A client's own totals stand only where the spans give none, and not in a twin. */
export function traceFigure(key: UsageKey | CostKey): SQL {
  const fromSpans = key in COST_NAMES ? traces.totalCost : traces.totalTokens;
  return sql.raw(
    `iif(t.${fromSpans.name} IS NULL, iif(t.twin_of IS NULL, t.stated_totals ->> '${key}', NULL), t.${traces[key].name})`,
  );
}

const DERIVED_TAGS = new Map<string, SQL>([
  [
    TAGS.spansLocation,
    sql`(CASE WHEN t.revision = 0 THEN NULL
      WHEN t.revision > t.archived_revision THEN 'TRACKING_STORE' ELSE 'ARCHIVE_REPO' END)`,
  ],
  [
    TAGS.artifactLocation,
    sql`('mlflow-artifacts:/' || t.experiment_id || '/traces/' || ${TRACE_ID} || '/artifacts')`,
  ],
  [TAGS.archivalFailure, sql`iif(t.archival_failed, 'MALFORMED_TRACE', NULL)`],
]);

/** An edit beats what the client stated, which beats what the spans say. */
export function tagValue(key: string): SQL {
  const sent =
    key === TAGS.name
      ? sql`nullif(t.name, '')`
      : sql`coalesce(${jsonMember(sql`t.stated_tags`, key)}, ${jsonMember(sql`t.tags`, key)}, ${jsonMember(sql`t.inner_tags`, key)})`;
  const edited = sql`labels l WHERE l.trace_id = t.trace_id AND l.kind = 'tag' AND l.key = ${key}`;
  return DERIVED_TAGS.get(key) ?? sql`(SELECT iif(count(*), l.value, ${sent}) FROM ${edited})`;
}

/**
 * For a field whose `=` and `IN` an index serves. `holds` is given the values that were asked for.
 */
function indexed(holds: (values: string[]) => SQL): Field["compare"] {
  return ({ operator, values }) =>
    operator === "=" || operator === "IN"
      ? exactly(holds(values.map(({ text }) => text)), "global")
      : undefined;
}

function linkedTo(kind: "run" | "prompt"): Field["compare"] {
  // `kind <> 'tag'` lets SQLite use the index `labels_by_link`.
  return indexed(
    (keys) => sql`t.trace_id IN (
      SELECT trace_id FROM labels WHERE kind <> 'tag' AND +kind = ${kind} AND key IN ${valueList(keys)})`,
  );
}

const REQUEST_ID: Field = {
  sql: TRACE_ID,
  compare: indexed((ids) => sql`t.trace_id IN ${idList(ids.map((id) => id.replace(/^tr-/, "")))}`),
};

const RUN: Field = {
  sql: jsonMember(sql`t.metadata`, METADATA.sourceRun),
  compare: linkedTo("run"),
};

const SESSION: Field = {
  sql: sql`t.session`,
  compare: ({ operator, values }) =>
    operator === "=" ? exactly(sql`t.session = ${values[0]?.text}`, "experiment") : undefined,
};

const PROMPT: Field = {
  compare(comparison) {
    const odd = comparison.values.find((value) => value.text.split("/").length !== 2);
    if (odd) throw invalidAt(odd, "expected 'name/version'");
    return linkedTo("prompt")?.(comparison);
  },
};

/**
 * A metadata field that shows tokens or cost as JSON. A filter's value equals it if the input,
 * output and total figures are equal.
 */
function totalsAsJson<K extends UsageKey | CostKey>(
  names: Record<K, string>,
  sum: K,
  scale: number,
): Field {
  const compare = ({ field, operator, values }: Comparison): Condition => {
    if (isAmong(operator, NULL_TESTS))
      return exactly(sql`${traceFigure(sum)} ${sql.raw(operator)}`);
    if (operator !== "=" && operator !== "!=") {
      throw invalidAt(field, `this takes =, != or IS NULL. To compare, use ${names[sum]}`);
    }
    const asked = unwrapJson(values[0]?.text ?? "");
    const isEqual = (Object.keys(names) as K[]).slice(0, 3).map((key) => {
      const figure = Math.round((asNumber(member(asked, names[key])) ?? 0) * scale);
      return sql`coalesce(${traceFigure(key)}, 0) = ${figure}`;
    });
    return exactly(
      sql`(${traceFigure(sum)} IS NOT NULL AND ${and(...isEqual)} ${sql.raw(operator)} 1)`,
    );
  };
  return asTotal({ compare });
}

const DERIVED_METADATA = new Map<string, Field>([
  [METADATA.session, SESSION],
  [METADATA.user, textField(sql`t.user`)],
  [METADATA.usage, totalsAsJson(USAGE_NAMES, "totalTokens", 1)],
  [METADATA.cost, totalsAsJson(COST_NAMES, "totalCost", PICO)],
  [METADATA.unpricedCalls, asTotal(textField(sql`CAST(nullif(t.unpriced_calls, 0) AS TEXT)`))],
  [
    METADATA.callsWithoutUsage,
    asTotal(textField(sql`CAST(nullif(t.calls_without_usage, 0) AS TEXT)`)),
  ],
  [METADATA.duplicateOf, textField(sql`('tr-' || nullif(lower(hex(t.twin_of)), ''))`)],
  [
    METADATA.unattributedTokens,
    asTotal(textField(sql`CAST(nullif(t.unattributed_tokens, 0) AS TEXT)`)),
  ],
  [METADATA.incomplete, asTotal(textField(sql`iif(${IS_INCOMPLETE}, 'true', NULL)`))],
  [METADATA.schemaVersion, textField(sql`'3'`)],
  [METADATA.sourceRun, RUN],
]);

const ATTRIBUTES = new Map<string, Field | undefined>([
  ["timestamp", instantField(START)],
  ["execution_time", numberField(DURATION_MS, 1, durationMsOf)],
  ["end_time", instantField(sql`max(t.start_ms, t.end_ms)`)],
  ["request_id", REQUEST_ID],
  ["client_request_id", textField(sql`t.client_request_id`)],
  ["experiment_id", numberField(sql`t.experiment_id`)],
  ["name", textField(tagValue(TAGS.name))],
  ["run_id", RUN],
  ["prompt", PROMPT],
  ["session", SESSION],
  ["user", textField(sql`t.user`)],
  ["service", textField(tagValue("service.name"))],
  ["span_count", asTotal(numberField(sql`t.span_count`))],
  ...["text", "model", "provider"].map((name) => [name, findSpanField(name)] as const),
  ...USAGE_KEYS.map((key) => [USAGE_NAMES[key], asTotal(numberField(traceFigure(key)))] as const),
  ...COST_KEYS.map(
    (key) => [COST_NAMES[key], asTotal(numberField(traceFigure(key), PICO, dollarsOf))] as const,
  ),
]);

const ALIASES = new Map([
  ["timestamp_ms", "timestamp"],
  ["execution_time_ms", "execution_time"],
  ["end_time_ms", "end_time"],
  ["trace_id", "request_id"],
  ["tokens", "total_tokens"],
  ["cost", "total_cost"],
  // These are the titles of the viewer's columns.
  ["state", "status"],
  ["duration", "execution_time"],
  ["started", "timestamp"],
]);

function findAttribute(name: string): Field | undefined {
  const key = ALIASES.get(name) ?? name;
  if (key !== "status") return ATTRIBUTES.get(key);
  return choiceField(currentState(), ["OK", "ERROR", "IN_PROGRESS"]);
}

function find(
  name: string,
  room: { longFields: number },
  elsewhere?: Map<string, string>,
): Field | undefined {
  const [prefix, key] = splitName(name);
  if (key === "") return undefined;
  switch (prefix) {
    case "":
      return findAttribute(key.toLowerCase());
    case "attribute":
    case "attributes":
    case "trace":
      // Metric queries write `trace.tag.<key>`.
      return /^(?:tags?\.|metadata\.|[^.]+$)/.test(key) ? find(key, room, elsewhere) : undefined;
    case "tag":
    case "tags":
      if (key === TAGS.linkedPrompts) return PROMPT;
      // To MLflow, `tag.name` is the trace's name.
      return textField(
        key === "name" ? sql`coalesce(${tagValue(key)}, ${tagValue(TAGS.name)})` : tagValue(key),
      );
    case "metadata":
    case "request_metadata":
      return DERIVED_METADATA.get(key) ?? textField(jsonMember(sql`t.metadata`, key));
    case "span":
      return findSpanField(key);
    case "feedback":
    case "expectation":
      return namedAssessment(prefix, key, room.longFields-- > 0, elsewhere?.get(name));
    case "assessment":
      return findAssessmentField(key);
    default:
      return name === "issue.id" ? ISSUE_ID : undefined;
  }
}

export const TRACES: Subject = {
  table: sql`traces`,
  id: sql`lower(hex(t.trace_id))`,
  spans: SPANS,
  tiebreak: [
    { sql: START, descending: true },
    { sql: TRACE_ID, descending: false },
  ],
  find,
  examples:
    "status, name, timestamp, execution_time, total_tokens, cost, model, text, tag.<key>, " +
    "metadata.<key>, span.name, span.type, span.attributes.<key> and feedback.<name>",
};

/** `elsewhere` has, by the name of a field, what `bindSessionValues` made of other volumes' assessments. */
export function tracesKnowing(elsewhere: Map<string, string>): Subject {
  return { ...TRACES, find: (name, room) => find(name, room, elsewhere) };
}
