import { runsWithin, sumOf } from "../group.ts";
import type { Sketch } from "../search/sketch.ts";
import { BOUND_ROWS, Columns } from "./columns.ts";
import { CONTENT_KEYS, type Codec, contentId, MAX_ROW_BYTES, uploadParts } from "./contents.ts";
import type { Database } from "./database.ts";
import { contents } from "./schema.ts";

/** The content that one request brings for one trace. */
export interface ContentWrite extends Sketch {
  trace: { traceId: string; contentBytes: number; spanCount: number };
  codec: Codec;
  /** Compressed, in parts of at most `MAX_ROW_BYTES`. */
  parts: Buffer[];
}

const contentColumns = new Columns(contents, [...CONTENT_KEYS, "hasEscapes", "sketch"]);

/** Where the revision did not move, its row exists already or has been archived. */
function insertContents(uploadId: string, data: string): string {
  return `
    INSERT INTO contents (id, ${contentColumns.names()}, upload_id, data)
    SELECT ${contentId("t.key", "t.revision")}, ${contentColumns.fromJson("j.value")}, ${uploadId}, ${data}
    FROM ${BOUND_ROWS} j CROSS JOIN traces t ON t.trace_id = unhex(j.value ->> ${contentColumns.length})
    WHERE t.revision > t.archived_revision
    ON CONFLICT (id) DO NOTHING`;
}

// All the data is one bound value, and each row says where its share starts and how long it is.
const INSERT_INLINE_CONTENTS = insertContents(
  "NULL",
  "substr(unhex(?2), (j.value ->> '$[#-2]') + 1, j.value ->> '$[#-1]')",
);

// An upload that was swept gives NULL here, and the table's check then aborts the whole batch.
const INSERT_UPLOADED_CONTENT = insertContents("(SELECT id FROM uploads WHERE id = ?2)", "NULL");

const SETTLE_UPLOAD = `
  DELETE FROM uploads WHERE id = ?2 AND EXISTS (
    SELECT 1 FROM traces t CROSS JOIN contents c ON c.id = ${contentId("t.key", "t.revision")}
    WHERE t.trace_id = unhex(?1) AND c.upload_id = ?2)`;

/** For the batch that has just raised the traces' revisions. Uploads large content first. */
export async function contentStatements(
  db: Database,
  writes: ContentWrite[],
  nowMs: number,
): Promise<D1PreparedStatement[]> {
  const statements: D1PreparedStatement[] = [];
  for (const run of runsWithin(writes, MAX_ROW_BYTES, storedSizeOf)) {
    const [first] = run as [ContentWrite];
    if (storedSizeOf(first) > MAX_ROW_BYTES) {
      const uploadId = await uploadParts(db, first.parts, nowMs);
      statements.push(
        db.statement(INSERT_UPLOADED_CONTENT, JSON.stringify([contentRow(first)]), uploadId),
        db.statement(SETTLE_UPLOAD, first.trace.traceId, uploadId),
      );
      continue;
    }
    let end = 0;
    const rows = run.map((write) => {
      const size = storedSizeOf(write);
      end += size;
      return [...contentRow(write), end - size, size];
    });
    const data = Buffer.concat(run.flatMap((write) => write.parts)).toString("hex");
    statements.push(db.statement(INSERT_INLINE_CONTENTS, JSON.stringify(rows), data));
  }
  return statements;
}

function storedSizeOf(write: ContentWrite): number {
  return sumOf(write.parts, (part) => part.length);
}

function contentRow(write: ContentWrite): unknown[] {
  const { codec, trace, hasEscapes } = write;
  const sizes = { rawSize: trace.contentBytes, storedSize: storedSizeOf(write) };
  const sketch = write.sketch.toString("hex");
  const row = { codec, spanCount: trace.spanCount, hasEscapes, sketch, ...sizes };
  return contentColumns.encode(row, trace.traceId);
}
