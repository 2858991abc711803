import { member } from "../../otlp/value.ts";
import { unwrapJson } from "../../otlp/value-json.ts";
import { type Comparison, invalidAt, isAmong, NULL_TESTS } from "../../search/syntax.ts";
import { COST_KEYS, COST_NAMES, type CostKey, PICO } from "../../translate/cost.ts";
import { METADATA, TAGS } from "../../translate/trace-keys.ts";
import { USAGE_KEYS, USAGE_NAMES, type UsageKey } from "../../translate/usage.ts";
import { asNumber } from "../../translate/values.ts";
import { traces } from "../schema.ts";
import { IS_INCOMPLETE, stateSql } from "../traces.ts";
import { findAssessmentField, ISSUE_ID, namedAssessment } from "./assessment-fields.ts";
import type { Bindings } from "./bindings.ts";
import { type Condition, exactly, narrowly } from "./condition.ts";
import { type Field, number, splitName, text } from "./field.ts";
import type { Subject } from "./search.ts";
import { findSpanField } from "./span-fields.ts";

// Each field gives in SQL what routes/mlflow/trace-info-shape.ts shows.

const TRACE_ID = "('tr-' || lower(hex(t.trace_id)))";
export const DURATION_MS = "max(t.end_ms - t.start_ms, 0)";

/** A client's own totals stand only where the spans give none. */
export function totalSql(key: UsageKey | CostKey): string {
  const fromSpans = key in COST_NAMES ? traces.totalCost : traces.totalTokens;
  return `iif(t.${fromSpans.name} IS NULL, t.stated_totals ->> '${key}', t.${traces[key].name})`;
}

const total = (field: Field): Field => ({ ...field, isTotal: true });
const countUnlessZero = (column: string): Field =>
  total(text(`CAST(nullif(${column}, 0) AS TEXT)`));

export function tagSql(key: string, bindings: Bindings): string {
  if (key === TAGS.spansLocation) {
    return `(CASE WHEN t.revision = 0 THEN NULL
      WHEN t.revision > t.archived_revision THEN 'TRACKING_STORE' ELSE 'ARCHIVE_REPO' END)`;
  }
  if (key === TAGS.artifactLocation) {
    return `('mlflow-artifacts:/' || t.experiment_id || '/traces/' || ${TRACE_ID} || '/artifacts')`;
  }
  if (key === TAGS.archivalFailure) return "iif(t.archival_failed, 'MALFORMED_TRACE', NULL)";
  const sent =
    key === TAGS.name
      ? "nullif(t.name, '')"
      : `coalesce(${bindings.member("t.stated_tags", key)}, ${bindings.member("t.tags", key)})`;
  return `(SELECT iif(count(*), l.value, ${sent})
    FROM labels l WHERE l.trace_id = t.trace_id AND l.kind = 'tag' AND l.key = ${bindings.value(key)})`;
}

function isMembership({ operator }: Comparison): boolean {
  return operator === "=" || operator === "IN";
}

function linkedTo(kind: "run" | "prompt", comparison: Comparison, bindings: Bindings): Condition {
  const keys = bindings.list(comparison.values.map((value) => value.text));
  // `kind <> 'tag'` lets SQLite use the index `labels_by_link`.
  return narrowly(`t.trace_id IN (
    SELECT trace_id FROM labels WHERE kind <> 'tag' AND kind = '${kind}' AND key IN ${keys})`);
}

function traceId(bindings: Bindings): Field {
  const compare = (comparison: Comparison): Condition | undefined => {
    if (!isMembership(comparison)) return undefined;
    const ids = bindings.table(comparison.values.map((value) => value.text.replace(/^tr-/, "")));
    return narrowly(`t.trace_id IN (SELECT unhex(value) FROM ${ids})`);
  };
  return { sql: TRACE_ID, compare };
}

function session(bindings: Bindings): Field {
  const compare = ({ operator, values: [value] }: Comparison): Condition | undefined =>
    operator === "=" && value
      ? narrowly(`t.session = ${bindings.value(value.text)}`, "experiment")
      : undefined;
  return { sql: "t.session", compare };
}

/** The metadata that shows a group of totals as JSON. It is equal where input, output and total are. */
function totalsAsJson<K extends UsageKey | CostKey>(
  names: Record<K, string>,
  sum: K,
  scale: number,
  bindings: Bindings,
): Field {
  const compare = ({ field, operator, values }: Comparison): Condition => {
    if (isAmong(operator, NULL_TESTS)) return exactly(`${totalSql(sum)} ${operator}`);
    if (operator !== "=" && operator !== "!=") {
      throw invalidAt(field, `this takes =, != or IS NULL. To compare, use ${names[sum]}`);
    }
    const asked = unwrapJson(values[0]?.text ?? "");
    const isEqual = (Object.keys(names) as K[]).slice(0, 3).map((key) => {
      const figure = Math.round((asNumber(member(asked, names[key])) ?? 0) * scale);
      return `coalesce(${totalSql(key)}, 0) = ${bindings.value(figure)}`;
    });
    return exactly(`(${totalSql(sum)} IS NOT NULL AND (${isEqual.join(" AND ")}) ${operator} 1)`);
  };
  return total({ compare });
}

function metadata(key: string, bindings: Bindings): Field {
  switch (key) {
    case METADATA.session:
      return session(bindings);
    case METADATA.user:
      return text("t.user");
    case METADATA.usage:
      return totalsAsJson(USAGE_NAMES, "totalTokens", 1, bindings);
    case METADATA.cost:
      return totalsAsJson(COST_NAMES, "totalCost", PICO, bindings);
    case METADATA.unpricedCalls:
      return countUnlessZero("t.unpriced_calls");
    case METADATA.unattributedTokens:
      return countUnlessZero("t.unattributed_tokens");
    case METADATA.incomplete:
      return total(text(`iif(${IS_INCOMPLETE}, 'true', NULL)`));
    case METADATA.schemaVersion:
      return text("'3'");
    case METADATA.sourceRun:
      return {
        sql: bindings.member("t.metadata", key),
        compare: (each) => (isMembership(each) ? linkedTo("run", each, bindings) : undefined),
      };
    default:
      return text(bindings.member("t.metadata", key));
  }
}

function prompt(bindings: Bindings): Field {
  const compare = (comparison: Comparison): Condition | undefined => {
    const odd = comparison.values.find((value) => value.text.split("/").length !== 2);
    if (odd) throw invalidAt(odd, "expected 'name/version'");
    return isMembership(comparison) ? linkedTo("prompt", comparison, bindings) : undefined;
  };
  return { compare };
}

const ATTRIBUTES = new Map<string, (bindings: Bindings) => Field | undefined>([
  ["timestamp", () => number("t.start_ms")],
  ["execution_time", () => number(DURATION_MS)],
  ["end_time", () => number("max(t.start_ms, t.end_ms)")],
  ["status", (bindings) => text(stateSql(bindings.value(Date.now())))],
  ["request_id", traceId],
  ["client_request_id", () => text("t.client_request_id")],
  ["experiment_id", () => number("t.experiment_id")],
  ["name", (bindings) => text(tagSql(TAGS.name, bindings))],
  ["run_id", (bindings) => metadata(METADATA.sourceRun, bindings)],
  ["prompt", prompt],
  ["session", (bindings) => metadata(METADATA.session, bindings)],
  ["user", (bindings) => metadata(METADATA.user, bindings)],
  ["service", (bindings) => text(tagSql("service.name", bindings))],
  ["span_count", () => total(number("t.span_count"))],
  ...["text", "model", "provider"].map((name) => [name, () => findSpanField(name)] as const),
  ...USAGE_KEYS.map((key) => [USAGE_NAMES[key], () => total(number(totalSql(key)))] as const),
  ...COST_KEYS.map((key) => [COST_NAMES[key], () => total(number(totalSql(key), PICO))] as const),
]);

const ALIASES = new Map([
  ["timestamp_ms", "timestamp"],
  ["execution_time_ms", "execution_time"],
  ["end_time_ms", "end_time"],
  ["trace_id", "request_id"],
  ["tokens", "total_tokens"],
  ["cost", "total_cost"],
]);

function find(name: string, bindings: Bindings): Field | undefined {
  const [prefix, key] = splitName(name);
  if (key === "") return undefined;
  switch (prefix) {
    case "":
      return ATTRIBUTES.get(ALIASES.get(key) ?? key)?.(bindings);
    case "attribute":
    case "attributes":
    case "trace":
      // Metric queries write `trace.tag.<key>`.
      return /^(?:tags?\.|metadata\.|[^.]+$)/.test(key) ? find(key, bindings) : undefined;
    case "tag":
    case "tags":
      if (key === TAGS.linkedPrompts) return prompt(bindings);
      // To MLflow, `tag.name` is the trace's name.
      if (key !== "name") return text(tagSql(key, bindings));
      return text(`coalesce(${tagSql(key, bindings)}, ${tagSql(TAGS.name, bindings)})`);
    case "metadata":
    case "request_metadata":
      return metadata(key, bindings);
    case "span":
      return findSpanField(key);
    case "feedback":
    case "expectation":
      return namedAssessment(prefix, key, bindings);
    case "assessment":
      return findAssessmentField(key, bindings);
    default:
      return name === "issue.id" ? ISSUE_ID : undefined;
  }
}

export const TRACES: Subject = {
  table: "traces",
  id: "lower(hex(t.trace_id))",
  tiebreak: [
    { sql: "t.start_ms", descending: true },
    { sql: TRACE_ID, descending: false },
  ],
  find,
  examples:
    "status, name, timestamp, execution_time, total_tokens, cost, model, text, tag.<key>, " +
    "metadata.<key>, span.name, span.type, span.attributes.<key> and feedback.<name>",
};
