import { attributeTest, eventTest, textTest } from "../../search/content.ts";
import { numberOf } from "../../search/syntax.ts";
import { COST_KEYS, COST_NAMES, PICO } from "../../translate/cost.ts";
import { LOG_LEVELS } from "../../translate/log-level.ts";
import { USAGE_KEYS, USAGE_NAMES } from "../../translate/usage.ts";
import { spans } from "../schema.ts";
import { byContent, exactly, type Scope } from "./condition.ts";
import { type Field, number, splitName, text } from "./field.ts";

export const SPANS: Scope = { rows: "spans s WHERE s.trace_key = t.key" };

/** A call that names no model is billed under its ancestor's, and is found under it too. */
export const SPAN_SQL = {
  name: "s.name",
  type: "s.type",
  status: "(CASE s.status WHEN 1 THEN 'OK' WHEN 2 THEN 'ERROR' ELSE 'UNSET' END)",
  model: "coalesce(s.model, s.inherited_model)",
  provider: "coalesce(s.provider, s.inherited_provider)",
  durationNs: "(s.end_ns - s.start_ns)",
};

function attribute(key: string): Field {
  return { compare: (comparison) => byContent(attributeTest(key, comparison)) };
}

const total = (field: Field): Field => ({ ...field, isTotal: true });

const FIELDS = new Map<string, Field>([
  ["name", text(SPAN_SQL.name)],
  ["type", text(SPAN_SQL.type)],
  ["status", text(SPAN_SQL.status)],
  ["model", total(text(SPAN_SQL.model))],
  ["provider", total(text(SPAN_SQL.provider))],
  ["duration", number(SPAN_SQL.durationNs, 1e6)],
  [
    "log_level",
    {
      sql: "s.log_level",
      number: (value) => LOG_LEVELS.get(value.text.toUpperCase()) ?? numberOf(value),
    },
  ],
  [
    "event",
    {
      sql: "s.first_event",
      compare: (comparison) =>
        comparison.values.length === 0
          ? exactly(`s.first_event ${comparison.operator}`)
          : byContent(eventTest(comparison), "s.first_event IS NOT NULL"),
    },
  ],
  ["service", attribute("service.name")],
  ["content", { compare: (comparison) => byContent(textTest(comparison)) }],
  ...USAGE_KEYS.map((key) => [USAGE_NAMES[key], number(`s.${spans[key].name}`)] as const),
  ...COST_KEYS.map(
    (key) => [COST_NAMES[key], total(number(`s.${spans[key].name}`, PICO))] as const,
  ),
]);

const ALIASES = new Map([
  ["duration_ms", "duration"],
  ["event.name", "event"],
  ["event_name", "event"],
  ["text", "content"],
  ["tokens", "total_tokens"],
  ["cost", "total_cost"],
]);

export function findSpanField(name: string): Field | undefined {
  const [prefix, key] = splitName(name);
  const isAttribute = prefix === "attributes" && key !== "";
  const field = isAttribute ? attribute(key) : FIELDS.get(ALIASES.get(name) ?? name);
  return field && { ...field, scope: SPANS };
}
