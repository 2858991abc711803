import { type Comparison, EQUALITY, isAmong, numberIn, ORDERING } from "../../search/syntax.ts";
import type { Bindings } from "./bindings.ts";
import { type Condition, exactly, type Scope } from "./condition.ts";
import { compare, type Field, number, text } from "./field.ts";

/** Of a chain of overrides, only the last to arrive counts. Each but the first overrides another. */
const IS_VALID = `NOT EXISTS (SELECT 1 FROM assessments o
  WHERE o.chain = a.chain AND o.overrides NOTNULL AND +o.trace_id = a.trace_id AND o.sequence > a.sequence)`;

export const ASSESSMENTS: Scope = {
  rows: `assessments a WHERE a.trace_id = t.trace_id AND ${IS_VALID}`,
};

const IS_NUMBER = "a.value GLOB '[-0-9]*'";

export const ASSESSMENT_SQL = {
  name: "a.name",
  /** A string without its quotes and escapes, and anything else as JSON. */
  text: `iif(a.value GLOB '"*', a.value ->> '$', a.value)`,
  number: `iif(${IS_NUMBER}, CAST(a.value AS REAL), NULL)`,
  /** Protobuf makes every number a double, so MLflow shows `1` as `1.0`. */
  json: `iif(${IS_NUMBER} AND a.value NOT GLOB '*[.e]*', a.value || '.0', a.value)`,
};

function valueField(bindings: Bindings): Field {
  const compareValue = (comparison: Comparison): Condition => {
    const { operator, values } = comparison;
    if (isAmong(operator, ORDERING)) {
      return compare(number(ASSESSMENT_SQL.number), comparison, bindings);
    }
    if (!isAmong(operator, EQUALITY))
      return compare(text(ASSESSMENT_SQL.text), comparison, bindings);
    const texts = values.map((value) => value.text);
    const asText = bindings.list(texts);
    const isEqual = `(a.value IN ${asText} OR ${ASSESSMENT_SQL.text} IN ${asText}
      OR ${ASSESSMENT_SQL.number} IN ${bindings.list(texts.flatMap((each) => numberIn(each) ?? []))}
      OR json(a.value) IN (SELECT json(value) FROM ${bindings.table(texts)} WHERE json_valid(value)))`;
    return exactly(`${isEqual} IS ${operator === "=" || operator === "IN" ? "" : "NOT "}TRUE`);
  };
  return {
    sql: `coalesce(${ASSESSMENT_SQL.number}, ${ASSESSMENT_SQL.text})`,
    compare: compareValue,
  };
}

/** A session is crowded if it has more assessments than this. */
const FEW = 8;
const IS_CROWDED = `EXISTS (SELECT 1 FROM assessments WHERE session = t.session LIMIT 1 OFFSET ${FEW})`;
const CROWDED = `SELECT session FROM assessments WHERE session NOTNULL GROUP BY 1 HAVING count(*) > ${FEW}`;
const WITH_JUDGED_TRACE = "assessments a CROSS JOIN traces j USING (trace_id)";

/** An assessment of a session counts for each of its traces. */
function ownOrOf(session: string, isWanted: string): string {
  return `${WITH_JUDGED_TRACE} WHERE (a.trace_id = t.trace_id OR a.session = ${session})
    AND +j.experiment_id = t.experiment_id AND ${isWanted}`;
}

/**
 * Looking at a session's assessments again for each of its traces takes quadratic time. So those of
 * crowded sessions are summed up once in a query, when it meets the first such session.
 */
function withCrowdedApart(isWanted: string): Scope {
  return {
    rows: ownOrOf(`iif(${IS_CROWDED}, NULL, t.session)`, isWanted),
    more: (aggregate, where) => `iif(${IS_CROWDED}, (WITH crowded AS MATERIALIZED (
      SELECT j.experiment_id, a.session, ${aggregate} AS result FROM ${WITH_JUDGED_TRACE}
      WHERE a.session IN (${CROWDED}) AND ${isWanted} AND ${where} GROUP BY 1, 2)
      SELECT result FROM crowded WHERE experiment_id = t.experiment_id AND session = t.session), NULL)`,
  };
}

/** `feedback.<name>` and `expectation.<name>`. */
export function namedAssessment(
  kind: "feedback" | "expectation",
  name: string,
  bindings: Bindings,
): Field {
  const isWanted = `a.kind = '${kind}' AND a.name = ${bindings.value(name)} AND ${IS_VALID}`;
  const scope = bindings.takeLongPart()
    ? withCrowdedApart(isWanted)
    : { rows: ownOrOf("t.session", isWanted) };
  return { ...valueField(bindings), scope, isOptional: true };
}

export const ISSUE_ID: Field = {
  ...text(ASSESSMENT_SQL.name),
  scope: { rows: `${ASSESSMENTS.rows} AND a.kind = 'issue'` },
  isOptional: true,
};

const COLUMNS = new Map([
  ["name", ASSESSMENT_SQL.name],
  ["type", "a.kind"],
  ["source", "a.source_type"],
  ["source_type", "a.source_type"],
  ["source_id", "a.source_id"],
]);

export function findAssessmentField(name: string, bindings: Bindings): Field | undefined {
  const column = COLUMNS.get(name);
  const field = name === "value" ? valueField(bindings) : column && text(column);
  return field ? { ...field, scope: ASSESSMENTS } : undefined;
}
