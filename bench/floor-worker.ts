// The floor: what is left of Spanloft's work if all that it works out comes for free.
//
// Ingest reads only each span's IDs, times and name, and compresses each trace. It then writes
// Spanloft's own tables with plain inserts, in one call. It does not validate, translate, price, rank
// or merge, and its previews and sessions are made up. A list is one D1 value that holds the answer.
import { MAX_ROW_BYTES } from "../src/model/limits.ts";
import { chunksOf, chunksWithin } from "../src/model/lists.ts";
import { compressContent } from "../src/otlp/compression.ts";
import { Fields } from "../src/otlp/wire.ts";
import { metered } from "./metered.ts";

interface Span {
  traceId: string;
  row: [id: string, parentId: string | null, name: string, startNs: string, endNs: string];
  bytes: Buffer;
}

/** About what the two previews of an agent or a retrieval trace take once deflated. */
const PREVIEW_BYTES = 500;
const TRACES_PER_SESSION = 3;
const ROWS_PER_STATEMENT = 5000;

const EACH = "FROM (SELECT jsonb(value) AS value FROM json_each(?1) LIMIT -1 OFFSET 0) sent";
const WITH_TRACE = `${EACH} CROSS JOIN traces t ON t.trace_id = unhex(value ->> 0)`;
const INSERT_TRACES = `INSERT INTO traces (trace_id, session, response_preview, start_ms, end_ms,
    received_ms, experiment_id, content_bytes, span_count, has_orphans, unpriced_calls,
    unattributed_tokens, lead_rank, state, name, tags)
  SELECT unhex(value ->> 0), value ->> 1, unhex(value ->> 2), ?2, ?2, ?2, 0, 0, 0, 0, 0, 0, x'00', 'OK', '', '{}' ${EACH}`;
const INSERT_CONTENTS = `INSERT INTO contents (id, data, codec, span_count, raw_size, stored_size, has_escapes, sketch)
  SELECT t.key, substr(unhex(?2), value ->> 1, value ->> 2), 'zstd', 0, 0, 0, 0, x'' ${WITH_TRACE}`;
const INSERT_SPANS = `INSERT INTO spans (trace_key, span_id, parent_id, name, start_ns, end_ns,
    revision, size, checksum, fidelity, status, cost_is_stated, counted)
  SELECT t.key, unhex(value ->> 1), unhex(value ->> 2), value ->> 3, value ->> 4, value ->> 5, 1, 0, 0, 1, 0, 0, 0 ${WITH_TRACE}`;

/** Gives the fields that this path of field numbers leads to, one number for each level. */
function* descend(fields: Fields, [wanted, ...rest]: number[]): Generator<Fields> {
  while (fields.next()) {
    if (fields.number !== wanted) continue;
    if (rest.length === 0) yield fields;
    else yield* descend(fields.message(), rest);
  }
}

function readSpan(field: Fields): Span {
  const span: Span = { traceId: "", row: ["", null, "", "", ""], bytes: field.whole() };
  for (const fields = field.message(); fields.next(); ) {
    if (fields.number === 1) span.traceId = fields.hex();
    else if (fields.number === 2) span.row[0] = fields.hex();
    else if (fields.number === 4) span.row[1] = fields.hex();
    else if (fields.number === 5) span.row[2] = fields.text();
    else if (fields.number === 7) span.row[3] = String(fields.fixed64());
    else if (fields.number === 8) span.row[4] = String(fields.fixed64());
  }
  return span;
}

async function ingest(d1: D1Database, body: Buffer): Promise<void> {
  const spans = Array.from(descend(new Fields(body), [1, 2, 2]), readSpan);
  const traces = Array.from(
    Map.groupBy(spans, ({ traceId }) => traceId),
    ([id, own]) => ({
      id,
      data: compressContent(own.map(({ bytes }) => bytes)).parts[0] as Buffer,
    }),
  );
  const traceRows = traces.map(({ id, data }, at) => [
    id,
    traces[at - (at % TRACES_PER_SESSION)]?.id.slice(0, 16),
    data.subarray(0, PREVIEW_BYTES).toHex(),
  ]);
  const chunks = chunksWithin(traces, MAX_ROW_BYTES, ({ data }) => data.length);
  const contents = Array.from(chunks, (chunk) => {
    let end = 1;
    const places = chunk.map(({ id, data }) => {
      end += data.length;
      return [id, end - data.length, data.length];
    });
    const hex = Buffer.concat(chunk.map(({ data }) => data)).toHex();
    return d1.prepare(INSERT_CONTENTS).bind(JSON.stringify(places), hex);
  });
  const spanRows = spans.map(({ traceId, row }) => [traceId, ...row]);
  await d1.batch([
    d1.prepare(INSERT_TRACES).bind(JSON.stringify(traceRows), Date.now()),
    ...contents,
    ...Array.from(chunksOf(spanRows, ROWS_PER_STATEMENT), (rows) =>
      d1.prepare(INSERT_SPANS).bind(JSON.stringify(rows)),
    ),
  ]);
}

export default metered(async (request, { DB }) => {
  const { pathname } = new URL(request.url);
  const body = Buffer.from(await request.arrayBuffer());
  if (pathname === "/v1/traces") await ingest(DB, body);
  if (pathname === "/keep-list") {
    await DB.batch([DB.prepare("INSERT INTO server_state VALUES ('list', ?)").bind(String(body))]);
  }
  if (pathname !== "/list") return new Response();
  const select = DB.prepare("SELECT value FROM server_state WHERE key = 'list'").bind();
  const [found] = await DB.batch<{ value: string }>([select]);
  return new Response(found?.results[0]?.value);
});
