import { COST_KEYS, type Cost, NO_COST } from "../model/cost.ts";
import type { SpanSummary } from "../model/span.ts";
import { NO_USAGE, USAGE_KEYS, type Usage } from "../model/usage.ts";
import type { PriceList } from "./pricing.ts";
import type { Tiered } from "./rates.ts";
import { findRepeats } from "./repeated-calls.ts";
import { parentsFirst } from "./span-tree.ts";
import { isModelCall } from "./summary.ts";

/** What a span adds to its trace's totals. That can change when other spans of the trace arrive. */
export interface Share extends Cost {
  counted: boolean;
  /** A counted span that names no model is priced by that of its nearest ancestor which does. */
  inheritedModel: string | null;
  inheritedProvider: string | null;
}

export const SHARE_KEYS = ["counted", "inheritedModel", "inheritedProvider", ...COST_KEYS] as const;

export type RollUpSpan = Omit<SpanSummary, "status"> &
  Tiered &
  Share & {
    costIsStated: boolean;
    isArchived?: boolean;
  };

export interface Sums extends Usage, Cost {
  /** The number of counted calls that used tokens and have no price. */
  unpricedCalls: number;
}

export interface RollUp<S> {
  totals: Sums & {
    /** Tokens that parents report beyond those of their counted descendants. No sum has them. */
    unattributedTokens: number;
  };
  /** The spans whose share was brought up to date. */
  changed: S[];
}

interface Node<S = RollUpSpan> {
  span: S;
  parent: Node<S> | undefined;
  /** The nearest ancestor that names a model. */
  modelAbove: S | undefined;
  usageBelow: boolean;
  usageBelowOutsideTools: boolean;
  costBelow: boolean;
  /** The tokens below this span that were either counted or found to be unattributed. */
  tokensBelow: number;
}

/**
 * Totals a trace so that each model call counts once, and updates each span's share in place.
 * `spans` must include those that have usage or a cost, and their ancestors. Others make no
 * difference.
 */
export function rollUp<S extends RollUpSpan>(spans: S[], prices: PriceList): RollUp<S> {
  const childrenFirst = parentsFirst(spans, newNode<S>).reverse();
  childrenFirst.forEach(tellParent);
  const innermost = new Set(childrenFirst.filter(isInnermost).map(({ span }) => span));
  const repeats = findRepeats([...innermost]);

  const changed: S[] = [];
  let unattributedTokens = 0;
  for (const node of childrenFirst) {
    const { span, parent, tokensBelow } = node;
    const counted = innermost.has(span) && !repeats.has(span);
    if (updateShare(node, counted, prices)) changed.push(span);

    const tokens = span.totalTokens ?? 0;
    const surplus = innermost.has(span) ? 0 : Math.max(tokens - tokensBelow, 0);
    unattributedTokens += surplus;
    if (parent) parent.tokensBelow += tokensBelow + (counted ? tokens : surplus);
  }
  const sums = sumUp(spans.filter((span) => span.counted));
  return { totals: { ...sums, unattributedTokens }, changed };
}

export function sumUp(calls: (Usage & Cost)[]): Sums {
  const sums: Sums = { ...NO_USAGE, ...NO_COST, unpricedCalls: 0 };
  for (const call of calls) {
    for (const key of USAGE_KEYS) sums[key] = plus(sums[key], call[key]);
    for (const key of COST_KEYS) sums[key] = plus(sums[key], call[key]);
    if (call.totalCost === null && call.totalTokens) sums.unpricedCalls++;
  }
  return sums;
}

function plus(sum: number | null, value: number | null): number | null {
  return value === null ? sum : (sum ?? 0) + value;
}

function newNode<S extends RollUpSpan>(span: S, parent: Node<S> | undefined): Node<S> {
  return {
    span,
    parent,
    modelAbove: parent?.span.model ? parent.span : parent?.modelAbove,
    usageBelow: false,
    usageBelowOutsideTools: false,
    costBelow: false,
    tokensBelow: 0,
  };
}

function tellParent(node: Node): void {
  const { span, parent } = node;
  if (parent === undefined) return;
  const hasUsage = (span.totalTokens ?? 0) > 0;
  parent.usageBelow ||= hasUsage || node.usageBelow;
  parent.costBelow ||= span.costIsStated || node.costBelow;
  if (span.type !== "TOOL")
    parent.usageBelowOutsideTools ||= hasUsage || node.usageBelowOutsideTools;
}

/** Whether the span reports usage or a cost that is not a repeat of what its descendants report. */
function isInnermost(node: Node): boolean {
  const { span } = node;
  if (span.totalTokens === null) return span.costIsStated && !node.usageBelow && !node.costBelow;
  // A model call inside a tool is a call of its own, so the call above that tool still counts.
  return !(isModelCall(span) ? node.usageBelowOutsideTools : node.usageBelow);
}

/**
 * Updates a span's share, and returns whether it changed. The span is priced again only if the
 * model that it inherits has changed.
 */
function updateShare({ span, modelAbove }: Node, counted: boolean, prices: PriceList): boolean {
  const source = counted && span.model === null ? modelAbove : undefined;
  const model = source?.model ?? null;
  const provider = span.provider === null ? (source?.provider ?? null) : null;
  const hasOtherModel = model !== span.inheritedModel || provider !== span.inheritedProvider;
  if (!hasOtherModel && counted === span.counted) return false;

  span.counted = counted;
  span.inheritedModel = model;
  span.inheritedProvider = provider;
  // Totals are always up to date when spans are archived. So if an archived call seems to inherit a
  // new model from an archived ancestor, both have just been restored. The restore brought back the
  // call's original cost, which must not be replaced by today's price.
  const wasRestored = span.totalCost !== null && span.isArchived && source?.isArchived;
  if (hasOtherModel && !span.costIsStated && !wasRestored) {
    Object.assign(span, prices.price({ ...span, model, provider: span.provider ?? provider }));
  }
  return true;
}
