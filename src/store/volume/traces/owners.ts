import { type SQL, sql } from "drizzle-orm";
import { list } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";
import { hasTraceId } from "./edit.ts";

// A trace's "owner" is the experiment that it is in. The first write decides that for good.

/** The owner of each of these traces that exists, whatever the key may reach. */
export async function loadOwners(volume: Volume, traceIds: string[]): Promise<Map<string, number>> {
  if (traceIds.length === 0) return new Map();
  const owners = sql<{ id: string; owner: number }>`
    SELECT lower(hex(trace_id)) AS id, experiment_id AS owner FROM traces t WHERE ${hasTraceId(traceIds)}`;
  return new Map(
    (await volume.query("traces.loadOwners", owners)).map(({ id, owner }) => [id, owner]),
  );
}

function abortingIfOwner(volume: Volume, traceIds: string[], condition: SQL): Volume {
  // The plus keeps SQLite from walking the experiment's index.
  return volume.abortingIf(
    sql`EXISTS (SELECT 1 FROM traces t WHERE ${hasTraceId(traceIds)} AND +experiment_id ${condition})`,
  );
}

/**
 * A view that aborts if any of the traces is in another experiment than the one that the write was
 * prepared for.
 */
export function expectingOwner(volume: Volume, traceIds: string[], experimentId: number): Volume {
  return abortingIfOwner(volume, traceIds, sql`<> ${experimentId}`);
}

/** A view that aborts if any of the traces is in one of these experiments. */
export function avoidingOwners(
  volume: Volume,
  traceIds: string[],
  experimentIds: number[],
): Volume {
  return abortingIfOwner(volume, traceIds, sql`IN ${list(experimentIds)}`);
}
