import { type SQL, sql } from "drizzle-orm";
import { Fault } from "../../../model/fault.ts";
import { limits } from "../../../model/limits.ts";
import type { Label } from "../../../model/trace.ts";
import { Columns } from "../../sql/columns.ts";
import type { Volume } from "../../sql/database.ts";
import { editTraces } from "../traces/edit.ts";
import { labels } from "./tables.ts";
import {
  bindAsSeenBy,
  EARLY_COLUMNS,
  earlyValues,
  idAsSeenBy,
  isReachable,
  lacksRoom,
  tooManyEarly,
} from "./waiting.ts";

export const labelColumns = new Columns(labels, ["traceId", "kind", "key", "value"]);
const sentColumns = new Columns(labels, ["kind", "key", "value"]);

const IS_NEW = sql`NOT EXISTS (SELECT 1 FROM labels WHERE trace_id = sent.trace_id AND kind = sent.kind AND key = sent.key)`;

interface LabelRefusal {
  traceId: string;
  obstacle: "noRoom" | "traceFull";
}

/**
 * The steps that store labels. If a trace's new labels do not all fit, none of them is stored. The
 * steps return a row only for a refusal, which `checkLabelsStored` turns into a fault.
 */
export function upsertLabels(volume: Volume, all: Label[]): SQL<LabelRefusal>[] {
  const distinct = new Map(
    all.map((label) => [`${label.traceId} ${label.kind} ${label.key}`, label]),
  );
  return bindAsSeenBy(volume, sentColumns, [...distinct.values()]).flatMap((rows) => {
    const judged = sql`(SELECT *, CASE
        WHEN ${lacksRoom(volume, sql`labels`, IS_NEW, limits.earlyItems)} THEN 'noRoom'
        WHEN ${IS_NEW} AND sum(${IS_NEW}) OVER (PARTITION BY trace_hex)
          + (SELECT count(*) FROM labels WHERE trace_id = sent.trace_id) > ${limits.labelsOfTrace} THEN 'traceFull'
      END AS obstacle FROM ${rows} sent)`;
    return [
      sql`SELECT trace_hex AS traceId, obstacle FROM ${judged} WHERE obstacle NOTNULL LIMIT 1`,
      putLabels(volume, sql`(SELECT * FROM ${judged} WHERE obstacle IS NULL)`),
    ] as SQL<LabelRefusal>[];
  });
}

function putLabels(volume: Volume, rows: SQL): SQL {
  return sql`INSERT INTO labels (${EARLY_COLUMNS}, ${labelColumns.names()})
    SELECT ${earlyValues(volume)}, ${labelColumns.names("sent")} FROM ${rows} sent WHERE true
    ON CONFLICT DO UPDATE SET value = excluded.value, early_for = excluded.early_for
    WHERE (value IS NOT excluded.value OR (early_ms AND early_for IS NOT excluded.early_for))
      AND ${isReachable(volume, sql`labels`)}`;
}

/** The steps that store labels which a restore has read. No limit applies to those. */
export function restoreLabels(volume: Volume, all: Label[]): SQL[] {
  return labelColumns.bind(all).map((rows) => putLabels(volume, rows));
}

export function checkLabelsStored([refused]: LabelRefusal[]): void {
  if (refused === undefined) return;
  if (refused.obstacle === "noRoom") throw tooManyEarly("tags and links");
  throw new Fault(
    "invalid",
    `Trace tr-${refused.traceId} may have at most ${limits.labelsOfTrace} edited tags and links.`,
  );
}

/**
 * Gives the refusals for `checkLabelsStored`. It is safe to repeat. A label may come before its
 * trace.
 */
export async function writeLabels(volume: Volume, all: Label[]): Promise<LabelRefusal[]> {
  const traceIds = all.map(({ traceId }) => traceId);
  return (
    await editTraces(volume, "labels.write", traceIds, { refused: upsertLabels(volume, all) })
  ).refused;
}

/** Gives false if no such label waits for its trace. */
export async function deleteEarlyLabel(
  volume: Volume,
  { traceId, kind, key }: Label,
): Promise<boolean> {
  const remove = sql`DELETE FROM labels WHERE trace_id = ${idAsSeenBy(volume, traceId)} AND kind = ${kind} AND key = ${key}
    AND early_ms IS NOT NULL AND ${isReachable(volume, sql`labels`)} RETURNING 1`;
  return (await volume.query("labels.deleteEarly", remove)).length > 0;
}
