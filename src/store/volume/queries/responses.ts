import { sql } from "drizzle-orm";
import { limits } from "../../../model/limits.ts";
import { list } from "../../sql/bound.ts";
import type { Volume } from "../../sql/database.ts";

export interface RespondingSpan {
  responseHash: number;
  traceId: string;
  spanId: string;
}

/**
 * Finds the spans of these responses among an experiment's latest traces. An index would find older
 * ones, but would add a written row to every model call.
 */
export function findRespondingSpans(
  volume: Volume,
  experimentId: number,
  hashes: number[],
): Promise<RespondingSpan[]> {
  // With `max`, SQLite takes a group's other columns from the row that has the maximum.
  const latest = sql<RespondingSpan>`
    SELECT response_hash AS responseHash, lower(hex(trace_id)) AS traceId, lower(hex(span_id)) AS spanId, max(start_ns)
    FROM (SELECT key, trace_id FROM traces WHERE experiment_id = ${experimentId}
      ORDER BY start_ms DESC LIMIT ${limits.tracesSearchedByResponseId}) t CROSS JOIN spans ON trace_key = t.key
    WHERE response_hash IN ${list(hashes)} GROUP BY response_hash`;
  return volume.query("spans.findByResponse", latest);
}
