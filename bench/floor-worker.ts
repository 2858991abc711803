// The floor: the least that a server must do before a span can be listed, filtered and charted.
//
// Ingest reads each span's IDs, times and name, looks up its attributes in one table of the keys that
// the benchmark sends, and compresses each trace. It then writes Spanloft's own tables with plain
// inserts, in one call. It does not validate, parse messages, price, rank, merge or look for calls
// that are reported twice. floor-list.ts has the list.
import { limits, MAX_ROW_BYTES } from "../src/model/limits.ts";
import { chunksOf, chunksWithin, sumOf } from "../src/model/lists.ts";
import { compressContent } from "../src/otlp/compression.ts";
import { decodeValue, splitKeyValue } from "../src/otlp/value.ts";
import { Fields } from "../src/otlp/wire.ts";
import { INSERT_LISTED, SELECT_LIST } from "./floor-list.ts";
import { metered } from "./metered.ts";

const KEYS = {
  type: ["gen_ai.operation.name", "openinference.span.kind"],
  model: ["gen_ai.response.model", "llm.model_name", "embedding.model_name"],
  provider: ["gen_ai.provider.name", "llm.provider"],
  inputTokens: ["gen_ai.usage.input_tokens", "llm.token_count.prompt"],
  outputTokens: ["gen_ai.usage.output_tokens", "llm.token_count.completion"],
  session: ["session.id"],
  user: ["user.id"],
  input: ["gen_ai.input.messages", "input.value"],
  output: ["gen_ai.output.messages", "output.value"],
};
type Fact = keyof typeof KEYS;
const FACT_OF_KEY = new Map(
  Object.entries(KEYS).flatMap(([fact, keys]) => keys.map((key) => [key, fact as Fact])),
);
const SPAN_FACTS: Fact[] = ["type", "model", "provider", "inputTokens", "outputTokens"];
const TRACE_FACTS: Fact[] = ["session", "user", "input", "output"];

interface Span {
  traceId: string;
  row: [id: string, parentId: string | null, name: string, startNs: string, endNs: string];
  encoded: Map<Fact, Fields | undefined>;
  bytes: Buffer;
}

const ROWS_PER_STATEMENT = 5000;

const EACH = "FROM (SELECT jsonb(value) AS value FROM json_each(?1) LIMIT -1 OFFSET 0) sent";
const WITH_TRACE = `${EACH} CROSS JOIN traces t ON t.trace_id = unhex(value ->> 0)`;
const valuesAt = (first: number, count: number): string =>
  Array.from({ length: count }, (_, at) => `value ->> ${first + at}`).join();
const INSERT_TRACES = `INSERT INTO traces (trace_id, name, span_count, input_tokens, output_tokens,
    session, user, request_preview, response_preview, start_ms, end_ms, received_ms, experiment_id,
    content_bytes, has_orphans, unpriced_calls, unattributed_tokens, lead_rank, state, tags)
  SELECT unhex(value ->> 0), ${valuesAt(1, 8)}, ?2, ?2, ?2, 0, 0, 0, 0, 0, x'00', 'OK', '{}' ${EACH}`;
const INSERT_CONTENTS = `INSERT INTO contents (id, data, codec, span_count, raw_size, stored_size, has_escapes, sketch)
  SELECT t.key, substr(unhex(?2), value ->> 1, value ->> 2), 'zstd', 0, 0, 0, 0, x'' ${WITH_TRACE}`;
const INSERT_SPANS = `INSERT INTO spans (trace_key, span_id, parent_id, name, start_ns, end_ns,
    type, model, provider, input_tokens, output_tokens,
    revision, size, checksum, fidelity, status, cost_is_stated, counted)
  SELECT t.key, unhex(value ->> 1), unhex(value ->> 2), ${valuesAt(3, 8)}, 1, 0, 0, 1, 0, 0, 0 ${WITH_TRACE}`;

/** Gives the fields that this path of field numbers leads to, one number for each level. */
function* descend(fields: Fields, [wanted, ...rest]: number[]): Generator<Fields> {
  while (fields.next()) {
    if (fields.number !== wanted) continue;
    if (rest.length === 0) yield fields;
    else yield* descend(fields.message(), rest);
  }
}

function readSpan(field: Fields): Span {
  const row: Span["row"] = ["", null, "", "", ""];
  const span: Span = { traceId: "", row, encoded: new Map(), bytes: field.whole() };
  for (const fields = field.message(); fields.next(); ) {
    if (fields.number === 9) {
      const [key, value] = splitKeyValue(fields.message());
      const fact = FACT_OF_KEY.get(key);
      if (fact) span.encoded.set(fact, value);
    } else if (fields.number === 1) span.traceId = fields.hex();
    else if (fields.number === 2) row[0] = fields.hex();
    else if (fields.number === 4) row[1] = fields.hex();
    else if (fields.number === 5) row[2] = fields.text();
    else if (fields.number === 7) row[3] = String(fields.fixed64());
    else if (fields.number === 8) row[4] = String(fields.fixed64());
  }
  return span;
}

function decodeFacts({ encoded }: Span, facts: Fact[]): unknown[] {
  return facts.map((fact) => {
    const fields = encoded.get(fact);
    const value = fields ? decodeValue(fields, limits.previewChars) : null;
    return typeof value === "bigint" ? Number(value) : value;
  });
}

/** The benchmark sends each root last. A span's row ends with its two counts of tokens. */
function rowsOf(spans: Span[]): { trace: unknown[]; spans: unknown[][] } {
  const rows = spans.map((span) => [span.traceId, ...span.row, ...decodeFacts(span, SPAN_FACTS)]);
  const tokens = [-2, -1].map((at) => sumOf(rows, (row) => Number(row.at(at))));
  const root = spans.at(-1) as Span;
  const facts = decodeFacts(root, TRACE_FACTS);
  return { trace: [root.traceId, root.row[2], rows.length, ...tokens, ...facts], spans: rows };
}

async function ingest(d1: D1Database, body: Buffer): Promise<void> {
  const spans = Array.from(descend(new Fields(body), [1, 2, 2]), readSpan);
  const traces = Array.from(
    Map.groupBy(spans, ({ traceId }) => traceId),
    ([id, own]) => ({
      id,
      rows: rowsOf(own),
      data: compressContent(own.map(({ bytes }) => bytes)).parts[0] as Buffer,
    }),
  );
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
  const traceRows = traces.map(({ rows }) => rows.trace);
  const spanRows = traces.flatMap(({ rows }) => rows.spans);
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
  if (pathname === "/keep-list") await DB.batch([DB.prepare(INSERT_LISTED).bind(String(body))]);
  if (pathname !== "/list") return new Response();
  const [found] = await DB.batch<{ answer: string }>([DB.prepare(SELECT_LIST).bind()]);
  return new Response(found?.results[0]?.answer);
});
