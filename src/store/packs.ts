import { contentOfTrace } from "./contents.ts";
import { asLiveObject, LIVE_OBJECT, type LiveObject } from "./damage.ts";
import type { Database, Row } from "./database.ts";
import { commitUploads, type Upload, WENT_LIVE } from "./objects.ts";
import { commitRecord, dropRecords, type Version } from "./records.ts";
import type { Hole } from "./schema.ts";

export interface StoredPack extends LiveObject {
  id: number;
  holes: Hole[];
}

const LIVE_PACKS = `packs p CROSS JOIN objects o
  ON o.family = p.family AND o.kind = 'pack' AND o.state = 'live'`;
const PACK_COLUMNS = `p.id, p.holes, ${LIVE_OBJECT}`;

/** The packs that hold the traces `t` which match `where`. */
export function selectPacksSql(where: string): string {
  return `SELECT ${PACK_COLUMNS} FROM ${LIVE_PACKS} WHERE p.id IN (
    SELECT r.value ->> 0 FROM traces t, json_each(t.ranges) r WHERE ${where})`;
}

export function decodePacks(rows: Row[]): Map<number, StoredPack> {
  const packs = rows.map((row) =>
    asLiveObject<StoredPack>({ ...row, holes: JSON.parse(row.holes as string) }),
  );
  return new Map(packs.map((pack) => [pack.id, pack]));
}

export async function loadPack(
  db: Database,
  family: string,
): Promise<(StoredPack & { traceKeys: number[] }) | undefined> {
  const sql = `SELECT ${PACK_COLUMNS}, p.trace_keys AS keys FROM ${LIVE_PACKS} WHERE p.family = ?1`;
  const [row] = await db.all(db.statement(sql, family));
  const [pack] = decodePacks(row ? [row] : []).values();
  return pack && { ...pack, traceKeys: JSON.parse(row?.keys as string) };
}

/** Moves a trace's revisions up to `through` to the archive. */
export interface Move {
  key: number;
  /** How many ranges it had. Every move adds at least one. */
  earlierRanges: number;
  through: number;
  /** As its manifest has them. */
  edits: number;
  /** All of the trace's ranges, earlier ones included. */
  ranges: unknown[];
}

const MOVES = "json_each(?2, '$.moves')";
const MOVED = `${MOVES} j CROSS JOIN traces t ON t.key = j.value ->> 'key'`;

/** Only what the trace's own row says is archived, so a late span's revision stays. */
const ARCHIVED_CONTENT = `${MOVED} CROSS JOIN contents c
  ON ${contentOfTrace("t.archived_revision")} WHERE ${WENT_LIVE}`;

const MOVE = [
  `INSERT INTO packs (id, family, trace_keys)
   SELECT ?2 ->> 'id', ?2 ->> 'family', (SELECT json_group_array(value ->> 'key') FROM ${MOVES})
   WHERE ${WENT_LIVE}`,
  // An edit made during the upload is not in the manifest.
  `INSERT INTO records (family, saved, changes)
   SELECT ?2 ->> 'family', 0, EXISTS (SELECT 1 FROM ${MOVED} WHERE t.edits <> j.value ->> 'edits')
   WHERE ${WENT_LIVE}`,
  `UPDATE traces SET archived_revision = j.value ->> 'through', ranges = j.value -> 'ranges'
   FROM (SELECT jsonb(value) AS value FROM ${MOVES} LIMIT -1 OFFSET 0) j
   WHERE traces.key = j.value ->> 'key' AND ${WENT_LIVE}`,
  `DELETE FROM content_parts WHERE upload_id IN (SELECT c.upload_id FROM ${ARCHIVED_CONTENT})`,
  `DELETE FROM contents WHERE id IN (SELECT c.id FROM ${ARCHIVED_CONTENT})`,
];

/**
 * Points the traces at an uploaded pack and drops their content, in one transaction. If any of them
 * was moved or deleted meanwhile, nothing moves, the uploads are condemned and the result is false.
 */
export function commitPack(
  db: Database,
  uploads: Upload[],
  data: { id: number; family: string; moves: Move[] },
): Promise<boolean> {
  const guard = `json_array_length(?2, '$.moves') =
    (SELECT count(*) FROM ${MOVED} WHERE json_array_length(t.ranges) = j.value ->> 'earlierRanges')`;
  return commitUploads(db, uploads, { data, guard, effects: MOVE });
}

/** Switches to a new manifest, and to a new pack with these holes if one is among the uploads. */
export function commitRewrite(
  db: Database,
  uploads: Upload[],
  data: Version & { readPath: string; holes: Hole[] },
): Promise<boolean> {
  return commitRecord(db, uploads, data, {
    guard: `EXISTS (SELECT 1 FROM objects
      WHERE family = ?2 ->> 'family' AND path = ?2 ->> 'readPath' AND state = 'live')`,
    effects: [
      `UPDATE packs SET holes = ?2 -> 'holes' WHERE family = ?2 ->> 'family' AND ${WENT_LIVE}`,
    ],
  });
}

/** For a pack that no trace refers to. No trace can come to. */
export async function dropPack(db: Database, family: string): Promise<void> {
  await db.batch([
    ...dropRecords(db, "SELECT ?1", family),
    db.statement("DELETE FROM packs WHERE family = ?1", family),
  ]);
}
