import type { NewAssessment } from "../model/assessment.ts";
import { MiB } from "../model/limits.ts";
import { sumOf } from "../model/lists.ts";
import { link } from "../model/trace.ts";
import { identify, isCarrier } from "../otlp/carrier.ts";
import { decodeSpans } from "../otlp/decode.ts";
import { TracesData } from "../otlp/proto.ts";
import { type Span, scopeSize } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import type { Rules } from "../store/control/rules.ts";
import type { Home } from "../store/placement/write.ts";
import type { Storage } from "../store/storage.ts";
import { insertAssessments } from "../store/volume/annotations/add-assessments.ts";
import { writeLabels } from "../store/volume/annotations/labels.ts";
import { writeTraces } from "../store/volume/traces/write.ts";
import { hasContent } from "../translate/exchange.ts";
import { checkAmount } from "./amount.ts";
import { type Refused, writeByOwner } from "./by-owner.ts";
import { evaluationsIn } from "./evaluations.ts";
import { prepareTraces } from "./prepare.ts";
import { refreshAfterWrite } from "./totals.ts";

/**
 * A request is stored a window at a time, each in a transaction of its own. That bounds memory and the
 * size of a D1 call. A trace ends up the same however its spans are split.
 */
export const WINDOW_BYTES = 4 * MiB;
/** This is added to each span's size, so that a window cannot hold very many tiny spans. */
const ROW_BYTES = 512;
/** The index needs only the start of a long text, so the rest is never decoded. */
export const MAX_TEXT_BYTES = 2 * MiB;

export interface Destination {
  experimentId: number;
  /** A run to link each trace to. */
  runId?: string | undefined;
}

/**
 * The one write path for spans. It stores an OTLP `TracesData`, and gives how many spans it left out.
 * If it fails, some spans may be stored, and a retry is safe.
 */
export async function ingest(
  storage: Storage,
  to: Destination,
  data: Buffer,
): Promise<Refused & { withoutId: number }> {
  validateRequest(data, TracesData);
  checkAmount(data);

  const nowMs = Date.now();
  const rejected = { withoutId: 0, foreign: 0, ofDeleted: 0 };
  for (const window of windowsOf(decodeSpans(data, MAX_TEXT_BYTES))) {
    const valid = window.filter((span) => span.traceId !== "" && span.spanId !== "");
    rejected.withoutId += window.length - valid.length;
    if (valid.length === 0) continue;
    const { foreign, ofDeleted } = await writeByOwner(
      storage,
      to.experimentId,
      valid,
      (home, rules, experimentId, spans) =>
        storeSpans(home, rules, { ...to, experimentId }, spans, nowMs),
    );
    rejected.foreign += foreign;
    rejected.ofDeleted += ofDeleted;
  }
  return rejected;
}

/**
 * A window ends between two traces if it can. A trace that is split takes two more calls, to compute
 * its totals again, and compresses less well.
 */
function* windowsOf(spans: Iterable<Span>): Generator<Span[]> {
  const window: Span[] = [];
  let weight = 0;
  for (const span of spans) {
    while (window.length > 0 && weight + weighSpan(span) > WINDOW_BYTES) {
      const others = window.findLastIndex(({ traceId }) => traceId !== span.traceId) + 1;
      yield window.splice(0, others || window.length);
      weight = sumOf(window, weighSpan);
    }
    window.push(span);
    weight += weighSpan(span);
  }
  if (window.length > 0) yield window;
}

export function weighSpan(span: Span): number {
  return span.bytes.length + scopeSize(span.scope) + ROW_BYTES;
}

/**
 * Stores spans whose traces are in this experiment or new, under its policy. Without an experiment,
 * every policy applies, since a later write could take the traces to any of them.
 */
export async function storeSpans(
  { volume, expectStarts }: Home,
  { prices, policies }: Rules,
  { experimentId, runId }: { experimentId: number | undefined; runId?: string | undefined },
  sent: Span[],
  nowMs: number,
): Promise<void> {
  // A carrier of log records is of no use once a policy has taken its messages.
  const isOfUse = (span: Span): boolean => !isCarrier(span) || hasContent(span);
  let spans = sent;
  let findings: NewAssessment[] = [];
  for (const [id, policy] of policies) {
    if (id !== (experimentId ?? id)) continue;
    const kept = policy.spans(spans, nowMs);
    spans = [...decodeSpans(kept.data, MAX_TEXT_BYTES)].filter(isOfUse);
    if (id === experimentId) findings = kept.findings;
  }
  for (const span of spans) if (isCarrier(span)) identify(span);
  const byTrace = Map.groupBy(spans, (span) => span.traceId);
  const writes = prepareTraces(
    Array.from(byTrace.values(), (own) => ({ spans: own })),
    prices,
  );
  await expectStarts(
    experimentId ?? 0,
    writes.map(({ trace }) => trace),
  );
  const written = writes.length > 0 ? await writeTraces(volume, experimentId, writes, nowMs) : [];

  // A trace may have no room for a link or an evaluation. That must not fail the request's spans, so
  // those refusals are ignored. An evaluation is still in its span.
  if (runId)
    await writeLabels(
      volume,
      Array.from(byTrace.keys(), (id) => link(id, "run", runId)),
    );
  await insertAssessments(volume, evaluationsIn(spans, nowMs));
  await insertAssessments(volume, findings);

  const rooted = writes.filter(({ spans: rows }) => rows[0]?.parentId === null);
  await refreshAfterWrite(
    volume,
    written,
    new Set(rooted.map(({ trace }) => trace.leadRank)),
    prices,
  );
}
