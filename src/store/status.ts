import { BOUND_ROWS } from "./columns.ts";
import type { Database } from "./database.ts";
import { IS_UNSAVED } from "./records.ts";
import { STAGE } from "./schema.ts";

export interface Holdings {
  waiting: number;
  due: number;
  failed: number;
  unsavedRecords: number;
  archives: { url: string; bytes: number; packs: number }[];
}

/** `cutoffs` gives, for each experiment with content in D1, the arrival up to which it is due. */
export async function countHoldings(db: Database, cutoffs: [number, number][]): Promise<Holdings> {
  const [[backlog], archives] = await db.batch([
    db.statement(
      `SELECT count(*) AS waiting, count(*) FILTER (WHERE t.received_ms <= j.value ->> 1) AS due,
         (SELECT count(*) FROM experiments e CROSS JOIN traces
          WHERE experiment_id = e.id AND stage = ${STAGE.failed}) AS failed,
         (SELECT count(*) FROM records WHERE ${IS_UNSAVED}) AS unsavedRecords
       FROM ${BOUND_ROWS} j CROSS JOIN traces t
       WHERE t.experiment_id = j.value ->> 0 AND t.stage = ${STAGE.waiting}`,
      JSON.stringify(cutoffs),
    ),
    db.statement(
      `SELECT archive_url AS url, sum(size) AS bytes, sum(kind = 'pack') AS packs
       FROM objects WHERE state = 'live' GROUP BY archive_url`,
    ),
  ]);
  return { ...backlog, archives } as Holdings;
}
