import { runsWithin } from "../group.ts";
import { KiB, MiB } from "../limits.ts";
import type { Phrase } from "../search/phrases.ts";
import { type Mark, marksOf, PLACE_BITS } from "../search/sketch.ts";
import { Columns } from "./columns.ts";
import type { Database, Row } from "./database.ts";
import { contents } from "./schema.ts";

/** As hex, this still fits D1's 2,000,000 bytes for one value. */
export const MAX_ROW_BYTES = 900 * KiB;
const PARTS_PER_CALL = 3;
const FETCH_BYTES = 3 * MiB;

/** Leaves room for more writes to one trace than a database has space for. */
const REVISION_BITS = 28;

export function contentId(traceKey: string, revision: string): string {
  return `((CAST(${traceKey} AS INTEGER) << ${REVISION_BITS}) + CAST(${revision} AS INTEGER))`;
}

/** A condition for the content rows `c` of the trace `t`, up to a revision. */
export function contentOfTrace(through = "t.revision"): string {
  return `c.id BETWEEN ${contentId("t.key", "1")} AND ${contentId("t.key", through)}`;
}

/** SQL for whether the trace `t` may hold all of these. The archive has no sketches. */
export function mayHoldPhrases(phrases: Phrase[]): string | undefined {
  const { always, unescaped } = marksOf(phrases);
  const has = ({ place, bit }: Mark): string =>
    `unicode(substr(sketch,1+(${place}*length(sketch)>>${PLACE_BITS}),1))&${bit}`;
  const tests = always.map(has);
  if (unescaped.length > 0) tests.push(`(has_escapes OR ${unescaped.map(has).join(" AND ")})`);
  if (tests.length === 0) return undefined;
  return `(t.archived_revision > 0 OR EXISTS (
    SELECT 1 FROM contents c WHERE ${contentOfTrace()} AND ${tests.join(" AND ")}))`;
}

export const CONTENT_KEYS = ["codec", "spanCount", "rawSize", "storedSize"] as const;

const contentColumns = new Columns(contents, CONTENT_KEYS);

export type Codec = typeof contents.$inferSelect.codec;

/** A content row, with its data only if the query that listed it asked for that. */
export interface ContentRef {
  traceKey: number;
  revision: number;
  codec: Codec;
  spanCount: number;
  rawSize: number;
  storedSize: number;
  uploadId: string | null;
  hex: string | null;
}

/** Lists the content of the traces `t` that match `where`, with the data where `withData` holds. */
export function listContentsSql(where: string, withData = "false"): string {
  return `
    SELECT t.key AS traceKey, c.id - ${contentId("t.key", "0")} AS revision,
      ${contentColumns.select("c")}, c.upload_id AS uploadId,
      iif(c.upload_id IS NULL AND ${withData}, hex(c.data), NULL) AS hex
    FROM traces t CROSS JOIN contents c ON ${contentOfTrace()}
    WHERE ${where} ORDER BY t.key, c.id`;
}

export function asContentRefs(rows: Row[]): ContentRef[] {
  return rows as unknown as ContentRef[];
}

/** Gives each row's compressed data in order, or undefined if it has been archived meanwhile. */
export async function* fetchContents(
  db: Database,
  refs: ContentRef[],
): AsyncGenerator<[ContentRef, Buffer | undefined]> {
  for (const run of runsWithin(refs, FETCH_BYTES, (ref) => ref.storedSize)) {
    const fetched = await fetchRows(
      db,
      run.filter((ref) => ref.hex === null && ref.uploadId === null),
    );
    for (const ref of run) {
      const hex = ref.hex ?? fetched.get(ref);
      if (hex !== undefined) yield [ref, Buffer.from(hex, "hex")];
      else yield [ref, ref.uploadId === null ? undefined : await fetchParts(db, ref)];
    }
  }
}

async function fetchRows(db: Database, refs: ContentRef[]): Promise<Map<unknown, string>> {
  if (refs.length === 0) return new Map();
  const rows = await db.all<{ position: number; hex: string }>(
    db.statement(
      `SELECT j.key AS position, hex(c.data) AS hex
       FROM json_each(?1) j CROSS JOIN contents c ON c.id = ${contentId("j.value ->> 0", "j.value ->> 1")}`,
      JSON.stringify(refs.map((ref) => [ref.traceKey, ref.revision])),
    ),
  );
  return new Map(rows.map(({ position, hex }) => [refs[position], hex]));
}

async function fetchParts(db: Database, ref: ContentRef): Promise<Buffer | undefined> {
  const data = Buffer.alloc(ref.storedSize);
  for (let filled = 0, next = 0; filled < data.length; next += PARTS_PER_CALL) {
    const parts = await db.all<{ hex: string }>(
      db.statement(
        `SELECT hex(data) AS hex FROM content_parts WHERE upload_id = ?1 AND part >= ?2
         ORDER BY part LIMIT ${PARTS_PER_CALL}`,
        ref.uploadId,
        next,
      ),
    );
    if (parts.length === 0) return undefined;
    for (const { hex } of parts) filled += data.write(hex, filled, "hex");
  }
  return data;
}

/**
 * Stores content too large for one row, ahead of the write that will refer to it. Until that write
 * the parts belong to no trace, so no reader and no pass can see half of them.
 */
export async function uploadParts(db: Database, parts: Buffer[], nowMs: number): Promise<string> {
  const id = crypto.randomUUID();
  await db.all(db.statement("INSERT INTO uploads (id, started_ms) VALUES (?1, ?2)", id, nowMs));
  for (const run of runsWithin(parts.entries(), PARTS_PER_CALL, () => 1)) {
    await db.batch(
      run.map(([part, data]) =>
        db.statement(
          `INSERT INTO content_parts (upload_id, part, data)
           SELECT id, ?2, unhex(?3) FROM uploads WHERE id = ?1`,
          id,
          part,
          data.toString("hex"),
        ),
      ),
    );
  }
  return id;
}

/** Removes what requests that never finished left behind. */
export async function sweepUploads(db: Database, startedBeforeMs: number): Promise<void> {
  const abandoned = "SELECT id FROM uploads WHERE started_ms < ?1 ORDER BY id LIMIT 10";
  await db.batch([
    db.statement(`DELETE FROM content_parts WHERE upload_id IN (${abandoned})`, startedBeforeMs),
    db.statement(`DELETE FROM uploads WHERE id IN (${abandoned})`, startedBeforeMs),
  ]);
}
