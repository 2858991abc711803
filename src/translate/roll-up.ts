import { COST_KEYS, type Cost, type ModelCall, NO_COST, priceCall } from "./cost.ts";
import { isModelCall, type SpanSummary } from "./summary.ts";
import { NO_USAGE, USAGE_KEYS, type Usage } from "./usage.ts";

export type RollUpSpan = Pick<SpanSummary, "spanId" | "parentId" | "type"> & ModelCall & Cost;

export interface RollUp extends Usage, Cost {
  /** Counted calls that used tokens and have no price. */
  unpricedCalls: number;
  /** Tokens that parents report beyond their counted descendants. Not part of the totals. */
  unattributedTokens: number;
}

interface Node {
  span: RollUpSpan;
  parent: Node | undefined;
  /** The nearest span that names a model: this one or an ancestor. */
  modelSource: RollUpSpan | undefined;
  usageBelow: boolean;
  usageBelowOutsideTools: boolean;
  costBelow: boolean;
  /** Tokens accounted for below this span: counted, or already found unattributed. */
  tokensBelow: number;
}

/**
 * Totals a trace so that each model call counts once. Needs the spans that have usage or a cost,
 * and their ancestors; other spans make no difference.
 */
export function rollUp(spans: RollUpSpan[]): RollUp {
  const totals: RollUp = { ...NO_USAGE, ...NO_COST, unpricedCalls: 0, unattributedTokens: 0 };
  for (const node of parentsFirst(spans).reverse()) {
    const { span, parent } = node;
    const tokens = span.totalTokens ?? 0;
    let accounted = node.tokensBelow;
    if (counts(node)) {
      add(totals, node);
      accounted += tokens;
    } else if (tokens > accounted) {
      totals.unattributedTokens += tokens - accounted;
      accounted = tokens;
    }
    if (parent === undefined) continue;
    parent.tokensBelow += accounted;
    parent.usageBelow ||= tokens > 0 || node.usageBelow;
    parent.costBelow ||= span.totalCost !== null || node.costBelow;
    if (span.type !== "TOOL") {
      parent.usageBelowOutsideTools ||= tokens > 0 || node.usageBelowOutsideTools;
    }
  }
  return totals;
}

function counts(node: Node): boolean {
  const { span } = node;
  if (span.totalTokens === null) {
    return span.totalCost !== null && !node.usageBelow && !node.costBelow;
  }
  // A call made inside a tool is another call, not a second report of the one above that tool.
  return !(isModelCall(span) ? node.usageBelowOutsideTools : node.usageBelow);
}

function add(totals: RollUp, { span, modelSource }: Node): void {
  const inheritsModel = span.totalCost === null && modelSource && modelSource !== span;
  const cost = inheritsModel
    ? priceCall({
        ...span,
        model: modelSource.model,
        provider: span.provider ?? modelSource.provider,
      })
    : span;
  for (const key of USAGE_KEYS) totals[key] = plus(totals[key], span[key]);
  for (const key of COST_KEYS) totals[key] = plus(totals[key], cost[key]);
  if (cost.totalCost === null && span.totalTokens) totals.unpricedCalls++;
}

function plus(sum: number | null, value: number | null): number | null {
  return value === null ? sum : (sum ?? 0) + value;
}

/**
 * Orders the tree without recursion, since a trace may be deeper than the stack. Parent IDs that
 * form a loop are cut at the loop's lowest span ID.
 */
function parentsFirst(spans: RollUpSpan[]): Node[] {
  const byId = new Map<string | null, RollUpSpan>(spans.map((span) => [span.spanId, span]));
  const nodes = new Map<string | null, Node>();
  for (const start of spans.toSorted((a, b) => (a.spanId < b.spanId ? -1 : 1))) {
    const path = new Set<RollUpSpan>();
    let above: RollUpSpan | undefined = start;
    while (above && !nodes.has(above.spanId) && !path.has(above)) {
      path.add(above);
      above = byId.get(above.parentId);
    }
    const upwards = [...path];
    if (above && path.has(above)) {
      const loop = upwards.slice(upwards.indexOf(above));
      const lowest = loop.reduce((a, b) => (a.spanId < b.spanId ? a : b));
      upwards.push(...loop.slice(0, loop.indexOf(lowest) + 1));
    }
    for (const span of upwards.reverse()) {
      if (nodes.has(span.spanId)) continue;
      nodes.set(span.spanId, newNode(span, nodes.get(span.parentId)));
    }
  }
  return [...nodes.values()];
}

function newNode(span: RollUpSpan, parent: Node | undefined): Node {
  return {
    span,
    parent,
    modelSource: span.model === null ? parent?.modelSource : span,
    usageBelow: false,
    usageBelowOutsideTools: false,
    costBelow: false,
    tokensBelow: 0,
  };
}
