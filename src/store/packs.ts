import { contentOfTrace } from "./contents.ts";
import type { Database } from "./database.ts";
import type { ArchiveRange } from "./schema.ts";

/** Moves a trace's revisions after `from`, up to `through`, to the archive. */
export interface Move {
  traceKey: number;
  from: number;
  through: number;
  /** All of the trace's ranges, earlier ones included. */
  ranges: ArchiveRange[];
}

const MOVED = "json_each(?1) j CROSS JOIN traces t ON t.key = j.value ->> 0";

const SETTLE = `
  UPDATE objects SET state = iif(
    json_array_length(?1) = (SELECT count(*) FROM ${MOVED} WHERE t.archived_revision = j.value ->> 1),
    'live', 'condemned')
  WHERE id = ?2 AND state = 'pending' RETURNING state`;

// A guard that matches no row does not abort a batch, so this statement carries it too.
const SWITCH_LOCATIONS = `
  UPDATE traces SET archived_revision = j.value ->> 2, ranges = j.value -> 3
  FROM json_each(?1) j
  WHERE traces.key = j.value ->> 0 AND archived_revision = j.value ->> 1
    AND EXISTS (SELECT 1 FROM objects WHERE id = ?2 AND state = 'live')`;

/** Only what the trace's own row says is archived, so a late span's revision stays. */
const ARCHIVED_CONTENT = `${MOVED} CROSS JOIN contents c ON ${contentOfTrace("t.archived_revision")}`;

/**
 * Points the traces at an uploaded pack and drops their content, in one transaction. If another
 * pass moved any of them first, nothing moves, the pack is condemned and the result is false.
 */
export async function commitPack(db: Database, packId: number, moves: Move[]): Promise<boolean> {
  const list = JSON.stringify(
    moves.map((move) => [move.traceKey, move.from, move.through, move.ranges]),
  );
  const [[settled]] = await db.batch([
    db.statement(SETTLE, list, packId),
    db.statement(SWITCH_LOCATIONS, list, packId),
    db.statement(
      `DELETE FROM content_parts WHERE upload_id IN (SELECT c.upload_id FROM ${ARCHIVED_CONTENT})`,
      list,
    ),
    db.statement(`DELETE FROM contents WHERE id IN (SELECT c.id FROM ${ARCHIVED_CONTENT})`, list),
  ]);
  return settled?.state === "live";
}
