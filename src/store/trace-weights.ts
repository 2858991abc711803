import { runsWithin, sumOf } from "../group.ts";
import { KiB, limits } from "../limits.ts";
import type { Database } from "./database.ts";

// A trace's assessments, tags and metadata can be nothing or many megabytes. A query for traces is
// therefore told how many bytes it may give. If they weigh more, it gives only their weights, and
// they are then loaded a few at a time. Ordinary traces still take a single call.

/** As D1's result, as objects and as the text of the answer. */
export const COPIES_OF_ROWS = 3;
/** What a trace's previews and other columns of bounded size usually weigh. */
const FIXED_BYTES = 2.5 * KiB;

/** SQL for the bytes in these columns. `octet_length` does not have to read their text. */
export function bytesSql(...columns: string[]): string {
  return columns.map((column) => `coalesce(octet_length(${column}), 0)`).join(" + ");
}

/** SQL for the weight of the trace with this ID. The numbers stand for a row's other columns. */
export function traceWeightSql(traceId: string): string {
  return `(SELECT ${bytesSql("tags", "stated_tags", "metadata")} FROM traces WHERE trace_id = ${traceId})
    + (SELECT total(400 + ${bytesSql("value", "error", "rationale", "metadata")})
      FROM assessments WHERE trace_id = ${traceId})
    + (SELECT total(100 + ${bytesSql("key", "value")}) FROM labels WHERE trace_id = ${traceId})`;
}

/** Thrown where traces came as their weights alone. */
export class TooHeavy extends Error {
  constructor(readonly weights: Map<string, number>) {
    super("The traces weigh more than the query was allowed to give.");
  }
}

/** What this many ordinary traces may weigh. */
export function usualWeight(count: number): number {
  return 64 * KiB + count * 4 * KiB;
}

export function memoryFor(count: number, weight: number): number {
  return COPIES_OF_ROWS * (count * FIXED_BYTES + weight);
}

/**
 * Loads the traces in their order, in as many groups as their weight asks for. The memory for a
 * group is held until the next is loaded, so the caller must not keep the earlier ones.
 */
export async function* inGroups<T>(
  db: Database,
  traceIds: string[],
  load: (traceIds: string[], maxWeight?: number) => Promise<T>,
): AsyncGenerator<{ traceIds: string[]; loaded: T }> {
  const maxWeight = usualWeight(traceIds.length);
  await db.lease.hold("rows", memoryFor(traceIds.length, maxWeight));
  const loaded = await load(traceIds, maxWeight).catch((error) =>
    error instanceof TooHeavy ? error : Promise.reject(error),
  );
  if (!(loaded instanceof TooHeavy)) return yield { traceIds, loaded };

  const weigh = (traceId: string): number => loaded.weights.get(traceId) ?? 0;
  for (const group of runsWithin(traceIds, limits.pageBytes, weigh)) {
    await db.lease.hold("rows", memoryFor(group.length, sumOf(group, weigh)));
    yield { traceIds: group, loaded: await load(group) };
  }
}
