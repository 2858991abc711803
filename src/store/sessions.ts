import { COST_KEYS, type Cost } from "../translate/cost.ts";
import { USAGE_KEYS, type Usage } from "../translate/usage.ts";
import type { Database } from "./database.ts";
import { readSlices } from "./query/slices.ts";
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

const EXPERIMENT = "(?1 ->> 0)";
const OF_SESSION = `t.experiment_id = ${EXPERIMENT} AND t.session = page.id`;

// A session is found by its latest trace, so a page reads only as far back as it shows.
const select = (bounds: string): string => `
  SELECT page.id, page.last_ms AS lastStartMs, min(t.user) AS user, count(*) AS traceCount,
    sum(${stateSql("?9")} = 'ERROR') AS errorCount, sum(t.unpriced_calls) AS unpricedCalls,
    min(t.start_ms) AS startMs, max(max(t.start_ms, t.end_ms)) AS endMs,
    ${[...USAGE_KEYS, ...COST_KEYS].map((key) => `sum(${totalSql(key)} + 0.0) AS ${key}`).join()},
    (SELECT nullif(hex(t.request_preview), '') FROM traces t WHERE ${OF_SESSION} ORDER BY t.start_ms LIMIT 1) AS firstRequest
  FROM (
    SELECT DISTINCT session AS id, start_ms AS last_ms FROM traces latest INDEXED BY traces_by_start
    WHERE experiment_id = ${EXPERIMENT} AND session IS NOT NULL
      AND start_ms BETWEEN ${bounds} AND (start_ms < ?6 OR session > ?7)
      AND NOT EXISTS (SELECT 1 FROM traces
        WHERE experiment_id = ${EXPERIMENT} AND session = latest.session AND start_ms > latest.start_ms)
    ORDER BY start_ms DESC, session LIMIT ?8 + 0
  ) page CROSS JOIN traces t ON ${OF_SESSION}
  GROUP BY page.id ORDER BY page.last_ms DESC, page.id`;

/** The sessions whose latest trace started since `sinceMs`, latest first, with whole totals. */
export async function listSessions(
  db: Database,
  { experimentId, sinceMs, limit }: { experimentId: number; sinceMs: number; limit: number },
  [afterMs, afterId]: [number, string] = [Number.MAX_SAFE_INTEGER, ""],
): Promise<Session[]> {
  const found: Session[] = [];
  for await (const { rows } of readSlices(db, {
    table: "traces",
    experiments: "json_each(?1)",
    fromMs: sinceMs,
    toMs: afterMs,
    descending: true,
    reads: "rows",
    sql: select,
    values: [JSON.stringify([experimentId]), afterMs, afterId, limit, Date.now()],
  })) {
    if (found.push(...(rows as unknown as Session[])) >= limit) break;
  }
  return found.slice(0, limit).map((row) => ({
    ...row,
    firstRequest:
      row.firstRequest && (traces.requestPreview.mapFromDriverValue(row.firstRequest) as string),
  }));
}
