import { limits } from "../limits.ts";
import { BOUND_LIST } from "./columns.ts";
import type { Database } from "./database.ts";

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
  db: Database,
  experimentId: number,
  hashes: number[],
): Promise<RespondingSpan[]> {
  return db.all(
    db.statement(
      `SELECT response_hash AS responseHash, lower(hex(trace_id)) AS traceId,
         lower(hex(span_id)) AS spanId, max(start_ns)
       FROM (
         SELECT key, trace_id FROM traces WHERE experiment_id = ?2
         ORDER BY start_ms DESC LIMIT ${limits.tracesSearchedByResponseId}
       ) t CROSS JOIN spans ON trace_key = t.key
       WHERE response_hash IN ${BOUND_LIST} GROUP BY response_hash`,
      JSON.stringify(hashes),
      experimentId,
    ),
  );
}
