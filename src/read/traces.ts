import { Fault } from "../fault.ts";
import { runsWithin, sumOf } from "../group.ts";
import { refreshStale } from "../ingest/totals.ts";
import { limits, MiB } from "../limits.ts";
import type { Services } from "../services.ts";
import { loadSnapshots, type Snapshot } from "../store/snapshot.ts";
import { type StoredTrace, traceNotFound } from "../store/traces.ts";
import { readSpans, type StoredSpan, weighSpan } from "./spans.ts";

// Ordinary traces are read together: one D1 call for a group, and their archive reads at once.
const TRACES_PER_GROUP = 16;
const ORDINARY_SPANS = 2000;
const ORDINARY_BYTES = MiB / 2;

export interface OpenTrace {
  trace: StoredTrace;
  /** The spans, a bounded number at a time. */
  windows: Iterable<StoredSpan[]> | AsyncIterable<StoredSpan[]>;
}

/** In the order asked for, without the traces that do not exist. */
export async function* readTraces(
  services: Services,
  traceIds: string[],
): AsyncGenerator<OpenTrace> {
  for (const group of runsWithin(traceIds, TRACES_PER_GROUP, () => 1)) {
    const load = (): Promise<Snapshot[]> => loadSnapshots(services.db, group, ORDINARY_SPANS);
    const refresh = (all: Snapshot[]): Promise<boolean> =>
      refreshStale(
        services.db,
        all.map(({ trace }) => trace),
      );
    let snapshots = await load();
    if (await refresh(snapshots)) {
      // New totals may have priced a span by its ancestor's model, and more spans may have come.
      snapshots = await load();
      await refresh(snapshots);
    }
    yield* await Promise.all(snapshots.map((snapshot) => open(services, snapshot)));
  }
}

async function open(services: Services, snapshot: Snapshot): Promise<OpenTrace> {
  const { trace, spans } = snapshot;
  if (trace.spanCount > limits.readableSpans) {
    throw new Fault(
      "tooLarge",
      `Trace tr-${trace.traceId} has ${trace.spanCount} spans, and at most ` +
        `${limits.readableSpans} can be read at once. They are all stored.`,
    );
  }
  if (spans.length === 0) return { trace, windows: readLarge(services, trace) };
  const windows = readSpans(services, snapshot);
  if (sumOf(spans, weighSpan) > ORDINARY_BYTES) return { trace, windows };
  return { trace, windows: await Array.fromAsync(windows) };
}

async function* readLarge(services: Services, trace: StoredTrace): AsyncGenerator<StoredSpan[]> {
  // The margin is for spans that arrive meanwhile.
  const [snapshot] = await loadSnapshots(services.db, [trace.traceId], 2 * limits.readableSpans);
  if (!snapshot?.spans.length) {
    throw new Fault(
      "unavailable",
      `Trace tr-${trace.traceId} changed while it was read. Try again.`,
    );
  }
  yield* readSpans(services, snapshot);
}

export async function readTrace(services: Services, traceId: string): Promise<OpenTrace> {
  for await (const trace of readTraces(services, [traceId])) return trace;
  throw traceNotFound(`tr-${traceId}`);
}
