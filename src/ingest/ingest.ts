import { runsWithin } from "../group.ts";
import { MiB } from "../limits.ts";
import { decodeSpans } from "../otlp/decode.ts";
import { TracesData } from "../otlp/messages.ts";
import { type Span, scopeSize } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import type { Database } from "../store/database.ts";
import { experimentNotActive } from "../store/experiments.ts";
import { link, linkWhereRoom } from "../store/labels.ts";
import { insertAssessments } from "../store/new-assessments.ts";
import {
  expectingOwner,
  loadOwners,
  type Rules,
  withRules,
  writeWhateverTheOwner,
} from "../store/rules.ts";
import { writeTraces } from "../store/write.ts";
import { checkAmount } from "./amount.ts";
import { evaluationsIn } from "./evaluations.ts";
import { prepareTraces } from "./prepare.ts";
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

/** How many spans were left out, by cause. */
export interface Rejected {
  withoutId: number;
  /** Their trace is in an experiment that the key may not write to. */
  foreign: number;
  /** Their trace is in a deleted experiment, with which they would be purged. */
  ofDeleted: number;
}

/**
 * The one write path for spans: stores an OTLP `TracesData`. If it fails, some spans may be stored,
 * and a retry is safe.
 */
export async function ingest(
  db: Database,
  to: Destination,
  data: Buffer,
  nowMs: number,
): Promise<Rejected> {
  validateRequest(data, TracesData);
  checkAmount(data);

  const rejected = { withoutId: 0, foreign: 0, ofDeleted: 0 };
  for (const window of runsWithin(decodeSpans(data, MAX_TEXT_BYTES), WINDOW_BYTES, weighSpan)) {
    const valid = window.filter((span) => span.traceId !== "" && span.spanId !== "");
    rejected.withoutId += window.length - valid.length;
    if (valid.length === 0) continue;
    const { foreign, ofDeleted } = await withRules(db, (guarded, rules) =>
      storeByOwner(guarded, rules, to, valid, nowMs),
    );
    rejected.foreign += foreign;
    rejected.ofDeleted += ofDeleted;
  }
  return rejected;
}

export function weighSpan(span: Span): number {
  return span.bytes.length + scopeSize(span.scope) + ROW_BYTES;
}

/** A span joins its trace, and follows that experiment's policy. Gives how many could not. */
async function storeByOwner(
  db: Database,
  rules: Rules,
  to: Destination,
  spans: Span[],
  nowMs: number,
): Promise<Omit<Rejected, "withoutId">> {
  const rejected = { foreign: 0, ofDeleted: 0 };
  const idsOf = (some: Span[]): string[] => [...new Set(some.map(({ traceId }) => traceId))];
  const storeAll = (view: Database): Promise<void> => store(view, rules, to, spans, nowMs);
  if (await writeWhateverTheOwner(db, rules, idsOf(spans), storeAll)) return rejected;

  const owners = await loadOwners(db, idsOf(spans));
  if (rules.deletedExperiments.has(to.experimentId)) throw experimentNotActive(to.experimentId);
  for (const [experimentId, own] of Map.groupBy(
    spans,
    ({ traceId }) => owners.get(traceId) ?? to.experimentId,
  )) {
    if (experimentId !== (db.confinedTo ?? experimentId)) {
      rejected.foreign += own.length;
      continue;
    }
    if (rules.deletedExperiments.has(experimentId)) {
      rejected.ofDeleted += own.length;
      continue;
    }
    const kept = rules.policies.get(experimentId)?.spans(own, nowMs);
    const keptSpans = kept ? [...decodeSpans(kept.data, MAX_TEXT_BYTES)] : own;
    await store(
      expectingOwner(db, idsOf(own), experimentId),
      rules,
      { ...to, experimentId },
      keptSpans,
      nowMs,
    );
    await insertAssessments(db, kept?.findings ?? [], nowMs);
  }
  return rejected;
}

async function store(
  db: Database,
  { prices }: Rules,
  to: Destination,
  spans: Span[],
  nowMs: number,
): Promise<void> {
  const { experimentId, runId } = to;
  const byTrace = Map.groupBy(spans, (span) => span.traceId);
  const writes = prepareTraces(
    Array.from(byTrace.values(), (own) => ({ spans: own })),
    prices,
  );
  const written = await writeTraces(db, experimentId, writes, nowMs);
  if (runId)
    await linkWhereRoom(
      db,
      Array.from(byTrace.keys(), (id) => link(id, "run", runId)),
      nowMs,
    );
  // One that its trace has no room for is still in its span.
  await insertAssessments(db, evaluationsIn(spans, nowMs), nowMs);
  const rooted = writes.filter(({ spans: rows }) => rows[0]?.parentId === null);
  await refreshAfterWrite(db, written, new Set(rooted.map(({ trace }) => trace.leadRank)), prices);
}
