import { namedCost } from "../model/cost.ts";
import { MLFLOW_KEYS } from "../model/span-keys.ts";
import { TAGS } from "../model/trace-keys.ts";
import { namedUsage } from "../model/usage.ts";
import type { Attributes } from "../otlp/attributes.ts";
import type { PlainSpan } from "../otlp/plain.ts";
import type { Span } from "../otlp/span.ts";
import type { Value, ValueMap } from "../otlp/value.ts";
import { responseIdOf, sessionOf, statedCostOf, traceNameOf, userOf } from "../translate/facts.ts";
import { logLevelOf } from "../translate/log-level.ts";
import { summarizeSpan } from "../translate/summary.ts";

// Strips spans of their content, for a metadata-only policy or a dropped source. The patterns list
// the attributes to keep, because content can be under too many keys to list those to remove.

const KEPT_OF_SPAN = /^mlflow\.(?:traceRequestId$|traceTag\.)/;
const KEPT_OF_RESOURCE = /^(?:service|telemetry\.sdk|deployment)\./;
const KEPT_OF_EVENT =
  /^(?:(?:exception|error)\.type|gen_ai\.evaluation\.(?:name|score\.(?:value|label)))$/;

function only(keys: RegExp, attributes: Attributes): ValueMap {
  const kept = [...attributes.keys()].filter((key) => keys.test(key));
  return new Map(kept.map((key) => [key, attributes.raw(key) ?? null]));
}

/**
 * Reduces a span to little more than its IDs and times. This is stored in place of a dropped span,
 * so that the span's children still have a parent.
 */
export function placeholder(span: Span, name: string): PlainSpan {
  return {
    ...span,
    name,
    statusMessage: "",
    resource: only(KEPT_OF_RESOURCE, span.scope.resource.attributes),
    attributes: only(/^mlflow\.traceRequestId$/, span.attributes),
    events: [],
    links: [],
  };
}

/**
 * Reduces a span to the facts that searches and totals need, such as its type, model and tokens.
 * Each fact is written under one standard key, whichever attribute schema it arrived in.
 */
export function metadataOf(span: Span): PlainSpan {
  const summary = summarizeSpan(span);
  const cost = statedCostOf(span);
  const usage = namedUsage(summary).map(([name, count]): [string, Value] => [name, BigInt(count)]);
  const logLevel = logLevelOf(span);
  const facts: [string, Value][] = [
    [MLFLOW_KEYS.type, summary.type],
    [MLFLOW_KEYS.model, summary.model],
    [MLFLOW_KEYS.provider, summary.provider],
    [MLFLOW_KEYS.usage, usage.length > 0 ? new Map(usage) : null],
    [MLFLOW_KEYS.cost, cost ? new Map(namedCost(cost)) : null],
    [MLFLOW_KEYS.logLevel, logLevel === null ? null : BigInt(logLevel)],
    [`mlflow.traceTag.${TAGS.name}`, traceNameOf(span)],
    ["gen_ai.response.id", summary.responseHash === null ? null : responseIdOf(span)],
    ["session.id", sessionOf(span)],
    ["user.id", userOf(span)],
  ];
  return {
    ...placeholder(span, span.name),
    attributes: new Map([
      ...facts.filter(([, value]) => value !== null),
      ...only(KEPT_OF_SPAN, span.attributes),
    ]),
    events: span
      .events()
      .map((event) => ({ ...event, attributes: only(KEPT_OF_EVENT, event.attributes) })),
    links: span.links().map((link) => ({ ...link, attributes: new Map() })),
  };
}
