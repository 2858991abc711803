import { Fault } from "../fault.ts";
import { runsWithin, sumOf } from "../group.ts";
import { limits, MiB } from "../limits.ts";
import { decodeGroups, decodeSpans } from "../otlp/decode.ts";
import { TracesData } from "../otlp/messages.ts";
import { type Span, scopeSize } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import type { Database } from "../store/database.ts";
import { link, writeLabels } from "../store/labels.ts";
import { isPricesChanged, type KnownPrices, lastSeenPrices, loadPrices } from "../store/prices.ts";
import { writeTraces } from "../store/write.ts";
import { ingestEvaluationEvents } from "./evaluations.ts";
import { prepareTrace } from "./prepare.ts";
import { refreshAfterWrite } from "./totals.ts";

/**
 * A request is stored a window at a time, each a transaction of its own. That bounds memory and
 * the size of a D1 call, and cannot show in the result, as any split of a trace gives the same.
 */
export const WINDOW_BYTES = 4 * MiB;
/** What a span's index row weighs in a window, which bounds the count of tiny spans. */
const ROW_BYTES = 512;
/** The index needs only the start of a long text, so the rest is never decoded. */
const MAX_TEXT_BYTES = 2 * MiB;

export interface Destination {
  experimentId: number;
  /** A run to link each trace to. */
  runId?: string | undefined;
}

/**
 * The one write path for spans: stores an OTLP `TracesData`, and gives the number of spans left
 * out for lack of a valid ID. If it fails, some spans may be stored, and a retry is safe.
 */
export async function ingest(
  db: Database,
  to: Destination,
  data: Buffer,
  nowMs: number,
): Promise<{ rejectedSpans: number }> {
  validateRequest(data, TracesData);
  checkRepeatedResources(data);

  let rejectedSpans = 0;
  for (const window of runsWithin(decodeSpans(data, MAX_TEXT_BYTES), WINDOW_BYTES, weighSpan)) {
    const valid = window.filter((span) => span.traceId !== "" && span.spanId !== "");
    rejectedSpans += window.length - valid.length;
    if (valid.length === 0) continue;
    try {
      await storeWindow(db, to, valid, lastSeenPrices(), nowMs);
    } catch (error) {
      if (!isPricesChanged(error)) throw error;
      await storeWindow(db, to, valid, await loadPrices(db), nowMs);
    }
  }
  return { rejectedSpans };
}

export function weighSpan(span: Span): number {
  return span.bytes.length + scopeSize(span.scope) + ROW_BYTES;
}

async function storeWindow(
  db: Database,
  to: Destination,
  spans: Span[],
  prices: KnownPrices,
  nowMs: number,
): Promise<void> {
  const byTrace = Map.groupBy(spans, (span) => span.traceId);
  const writes = Array.from(byTrace.values(), (own) => prepareTrace(own, prices.list));
  const written = await writeTraces(db, to.experimentId, writes, prices, nowMs);
  const { runId } = to;
  if (runId)
    await writeLabels(
      db,
      Array.from(byTrace.keys(), (id) => link(id, "run", runId)),
      nowMs,
    );
  await ingestEvaluationEvents(db, spans, nowMs);
  const rooted = writes.filter(({ spans: rows }) => rows[0]?.parentId === null);
  await refreshAfterWrite(
    db,
    written,
    new Set(rooted.map(({ trace }) => trace.leadRank)),
    prices.list,
  );
}

function checkRepeatedResources(data: Buffer): void {
  const groups = decodeGroups(data, 0, () => undefined);
  const bytes = sumOf(groups, ({ scope, count }) => scopeSize(scope) * count);
  if (bytes <= limits.repeatedResourceBytes) return;
  throw new Fault(
    "tooLarge",
    "The size of the resource and scope, times the number of spans, is over the limit of " +
      `${limits.repeatedResourceBytes / MiB} MiB. Shorten OTEL_RESOURCE_ATTRIBUTES or lower ` +
      "OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
  );
}
