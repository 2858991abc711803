import { COST_KEYS, type Cost } from "../translate/cost.ts";
import { USAGE_KEYS, type Usage } from "../translate/usage.ts";
import type { Database } from "./database.ts";
import { totalSql } from "./query/trace-fields.ts";
import { traces } from "./schema.ts";
import { stateSql } from "./traces.ts";

export interface Session extends Usage, Cost {
  id: string;
  user: string | null;
  traceCount: number;
  errorCount: number;
  unpricedCalls: number;
  startMs: number;
  endMs: number;
  lastStartMs: number;
  firstRequest: string | null;
}

const OF_SESSION = "t.experiment_id = ?1 AND t.session = page.id";

// A session is found by its latest trace, so a page reads only as far back as it shows.
const SELECT = `
  SELECT page.id, page.last_ms AS lastStartMs, min(t.user) AS user, count(*) AS traceCount,
    sum(${stateSql("?6")} = 'ERROR') AS errorCount, sum(t.unpriced_calls) AS unpricedCalls,
    min(t.start_ms) AS startMs, max(max(t.start_ms, t.end_ms)) AS endMs,
    ${[...USAGE_KEYS, ...COST_KEYS].map((key) => `sum(${totalSql(key)} + 0.0) AS ${key}`).join()},
    (SELECT nullif(hex(t.request_preview), '') FROM traces t WHERE ${OF_SESSION} ORDER BY t.start_ms LIMIT 1) AS firstRequest
  FROM (
    SELECT DISTINCT session AS id, start_ms AS last_ms FROM traces latest INDEXED BY traces_by_start
    WHERE experiment_id = ?1 AND session IS NOT NULL
      AND start_ms BETWEEN ?2 AND ?3 AND (start_ms < ?3 OR session > ?4)
      AND NOT EXISTS (SELECT 1 FROM traces
        WHERE experiment_id = ?1 AND session = latest.session AND start_ms > latest.start_ms)
    ORDER BY start_ms DESC, session LIMIT ?5
  ) page CROSS JOIN traces t ON ${OF_SESSION}
  GROUP BY page.id ORDER BY page.last_ms DESC, page.id`;

/** The sessions whose latest trace started since `sinceMs`, latest first, with whole totals. */
export async function listSessions(
  db: Database,
  { experimentId, sinceMs, limit }: { experimentId: number; sinceMs: number; limit: number },
  [afterMs, afterId]: [number, string] = [Number.MAX_SAFE_INTEGER, ""],
): Promise<Session[]> {
  const values = [experimentId, sinceMs, afterMs, afterId, limit, Date.now()];
  return (await db.all<Session>(db.statement(SELECT, ...values))).map((row) => ({
    ...row,
    firstRequest:
      row.firstRequest && (traces.requestPreview.mapFromDriverValue(row.firstRequest) as string),
  }));
}
