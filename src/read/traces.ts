import { awaitsRestore } from "../bucket/format/pack.ts";
import { refreshStale } from "../ingest/totals.ts";
import { Fault, isUnreadable } from "../model/fault.ts";
import { KiB, limits, MiB } from "../model/limits.ts";
import { chunksOf, inOrder, sumOf } from "../model/lists.ts";
import { archivedRanges, awaitsSpans, type StoredTrace, traceNotFound } from "../model/trace.ts";
import { type Group, inGroups, loadTraceGroups } from "../store/placement/groups.ts";
import { readAtHomes } from "../store/placement/recent-homes.ts";
import { type InVolume, inVolume, type Storage } from "../store/storage.ts";
import {
  LARGE_PRELOAD_BYTES,
  loadSnapshots,
  loadWholeSnapshot,
  type Snapshot,
} from "../store/volume/traces/snapshot.ts";
import { getsOf, type RangeSource } from "./gets.ts";
import { sharingGets } from "./ranges.ts";
import { memoryToRead, readInWindows, readSpans, type StoredSpan, weighSpan } from "./spans.ts";

// A trace of up to `ORDINARY_BYTES` is read together with others. A group of them takes one D1 call,
// and those that lie near each other in a pack share one GET.
const TRACES_PER_GROUP = 16;
const ORDINARY_BYTES = MiB / 2;
/** The memory that is reserved for a trace's span rows and content until their size is known. */
const UNSEEN_SNAPSHOT_BYTES = 384 * KiB;
const SPAN_REF_BYTES = 250;

/**
 * MLflow's clients send a trace's last spans and its info at the same time, and do not retry a read.
 * So a read that finds the info but not yet the spans looks again after each of these pauses.
 */
const PAUSES_MS = [25, 50, 100, 200, 400, 600, 800, 800];

export interface OpenTrace {
  trace: StoredTrace;
  /** The spans, a bounded number at a time. A trace that cannot be read throws only here. */
  windows: Iterable<StoredSpan[]> | AsyncIterable<StoredSpan[]>;
}

/** A trace that an answer leaves out, and why. */
export interface Unreadable {
  traceId: string;
  reason: string;
}

export interface ReadOptions {
  /** Whether to wait briefly for spans that a client has just announced. */
  waits?: boolean;
}

/** Gives traces without their spans, in the order asked for, without the traces that do not exist. */
export async function* readInfos(
  storage: Storage,
  traceIds: string[],
): AsyncGenerator<StoredTrace> {
  for await (const { loaded } of loadTraceGroups(storage, traceIds)) {
    await refreshStale(storage, loaded);
    yield* loaded;
  }
}

export async function loadFreshTrace(storage: Storage, traceId: string): Promise<StoredTrace> {
  for await (const trace of readInfos(storage, [traceId])) return trace;
  throw traceNotFound(`tr-${traceId}`);
}

/** Gives traces with their spans, in the order asked for, without the traces that do not exist. */
export async function* readTraces(
  storage: Storage,
  traceIds: string[],
  { waits = false }: ReadOptions = {},
): AsyncGenerator<OpenTrace> {
  const pausesMs = waits ? [...PAUSES_MS] : [];
  const isArriving = ({ trace }: Snapshot): boolean =>
    awaitsSpans(trace) && Date.now() < trace.receivedMs + sumOf(PAUSES_MS, (ms) => ms);
  const { lease } = storage;
  for await (const { traceIds: group, loaded } of loadSnapshotGroups(storage, traceIds)) {
    let snapshots = await freshened(storage, group, loaded);
    while (pausesMs.length > 0 && snapshots.some(isArriving)) {
      lease.count("snapshots", sumOf(snapshots, weighSnapshot));
      await scheduler.wait(pausesMs.shift() as number);
      snapshots = await freshened(storage, group, await loadAgain(storage, group));
    }
    await lease.hold("snapshots", sumOf(snapshots, weighSnapshot));
    // The snapshots that one call loaded share their list of packs.
    const opening = [...Map.groupBy(snapshots, ({ packs }) => packs)].flatMap(([packs, own]) => {
      const ranges = own.filter(isOrdinary).flatMap(({ trace }) => archivedRanges(trace));
      const source = sharingGets(getsOf(storage), packs, ranges);
      return own.map((snapshot) =>
        open(inVolume(storage, snapshot.trace.volume), snapshot, source),
      );
    });
    yield* inOrder(group, await Promise.all(opening), ({ trace }) => trace.traceId);
  }
}

async function* loadSnapshotGroups(
  storage: Storage,
  traceIds: string[],
): AsyncGenerator<Group<Snapshot>> {
  for (const group of chunksOf(traceIds, TRACES_PER_GROUP)) {
    storage.lease.count("spans", 0);
    await storage.lease.hold("snapshots", group.length * UNSEEN_SNAPSHOT_BYTES);
    yield* inGroups(storage, group, loadSnapshots);
  }
}

function loadAgain(storage: Storage, traceIds: string[]): Promise<Snapshot[]> {
  return readAtHomes(storage, traceIds, loadSnapshots);
}

async function freshened(
  storage: Storage,
  traceIds: string[],
  snapshots: Snapshot[],
): Promise<Snapshot[]> {
  const refresh = (all: Snapshot[]): Promise<boolean> =>
    refreshStale(
      storage,
      all.map(({ trace }) => trace),
    );
  if (!(await refresh(snapshots))) return snapshots;
  // New totals may have priced a span by its ancestor's model, and more spans may have come.
  const again = await loadAgain(storage, traceIds);
  await refresh(again);
  return again;
}

/** The spans of an ordinary trace are read along with those of the rest of its group. */
function weighSnapshot(snapshot: Snapshot): number {
  const { spans, contents } = snapshot;
  const own = spans.length * SPAN_REF_BYTES + sumOf(contents, ({ hex }) => hex?.length ?? 0);
  return own + (isOrdinary(snapshot) ? memoryToRead(spans) : 0);
}

function isOrdinary({ spans }: Snapshot): boolean {
  return spans.length > 0 && sumOf(spans, weighSpan) <= ORDINARY_BYTES;
}

async function open(
  storage: InVolume,
  snapshot: Snapshot,
  source: RangeSource,
): Promise<OpenTrace> {
  const { trace, spans } = snapshot;
  if (trace.spanCount > limits.readableSpans) {
    const fault = new Fault(
      "tooLarge",
      `Trace tr-${trace.traceId} has ${trace.spanCount} spans, and at most ` +
        `${limits.readableSpans} can be read at once. They are all stored.`,
    );
    return { trace, windows: failing(fault) };
  }
  for (const range of archivedRanges(trace)) {
    const pack = snapshot.packs.get(range.packId);
    if (!pack?.damage || !awaitsRestore(range, pack.damage)) continue;
    return {
      trace,
      windows: failing(new Fault("lost", storage.archive.explain(pack, pack.damage))),
    };
  }
  if (spans.length === 0 && trace.spanCount > 0)
    return { trace, windows: readLarge(storage, trace) };
  if (!isOrdinary(snapshot)) return { trace, windows: readInWindows(storage, snapshot) };
  const windows = Array.fromAsync(readSpans(storage, snapshot, source));
  return { trace, windows: await windows.catch(failingIfUnreadable) };
}

/** One unreadable trace must not fail its group, so its fault is thrown only when its spans are read. */
function failingIfUnreadable(error: unknown): OpenTrace["windows"] {
  if (isUnreadable(error)) return failing(error);
  throw error;
}

function failing(fault: Fault): OpenTrace["windows"] {
  return {
    [Symbol.iterator]() {
      throw fault;
    },
  };
}

/** Reads the first of a trace's spans, so that an answer can still leave it out if that fails. */
export async function beginReading({ trace, windows }: OpenTrace): Promise<OpenTrace> {
  const rest = (async function* () {
    yield* windows;
  })();
  const first = await rest.next();
  async function* all(): AsyncGenerator<StoredSpan[]> {
    if (!first.done) yield first.value;
    yield* rest;
  }
  return { trace, windows: all() };
}

async function* readLarge(storage: InVolume, trace: StoredTrace): AsyncGenerator<StoredSpan[]> {
  const hexBytes = 2 * Math.min(trace.contentBytes, LARGE_PRELOAD_BYTES);
  await storage.lease.hold("spanRefs", trace.spanCount * SPAN_REF_BYTES + hexBytes);
  const snapshot = await loadWholeSnapshot(storage.volume, trace);
  if (snapshot === undefined) {
    throw new Fault(
      "unavailable",
      `Trace tr-${trace.traceId} changed while it was read. Try again.`,
    );
  }
  yield* readInWindows(storage, snapshot);
  storage.lease.count("spanRefs", 0);
}

export async function readTrace(
  storage: Storage,
  traceId: string,
  options?: ReadOptions,
): Promise<OpenTrace> {
  for await (const trace of readTraces(storage, [traceId], options)) return trace;
  throw traceNotFound(`tr-${traceId}`);
}
