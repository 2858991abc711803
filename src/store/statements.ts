import { sumOf } from "../group.ts";
import { BOUND_ROWS, Columns, jsonBatches } from "./columns.ts";
import { type Database, explainSize, type Row } from "./database.ts";
import { dropMisplaced } from "./early.ts";
import { activeExperiment, explainNoExperiment } from "./experiments.ts";
import { checkLabelsStored, type Label, labelStatements } from "./labels.ts";
import { touchTrace } from "./records.ts";
import { STATED, traces } from "./schema.ts";
import { decodeTraces, type StoredTrace, selectTracesById } from "./traces.ts";

// What a client states about a trace (MLflow's StartTraceV3) beats what the spans say, whichever
// comes first. Both go in the same columns, so that reads and indexes need only those.

export type StatedKey = keyof typeof STATED;
const STATED_KEYS = Object.keys(STATED) as StatedKey[];

const REPLACED_KEYS = ["statedSpanCount", "clientRequestId"] as const;
const MERGED_KEYS = ["statedTags", "statedTotals", "metadata"] as const;
const OWN_KEYS = [...STATED_KEYS, ...REPLACED_KEYS, ...MERGED_KEYS] as const;

/** Null is "not stated". */
export type Statement = { [K in (typeof OWN_KEYS)[number]]: StoredTrace[K] | null } & {
  traceId: string;
};

export function isStated(key: StatedKey, row = ""): string {
  return `(${row}stated & ${STATED[key]})`;
}

const columns = new Columns(traces, ["traceId", "stated", ...OWN_KEYS]);

// Any span's rank is lower than x'ff'. Announced spans make the trace recent, so that reads wait.
const UPSERT = `
  INSERT INTO traces (experiment_id, received_ms, revision, archived_revision, totals_revision, content_bytes,
    span_count, has_orphans, unpriced_calls, unattributed_tokens, lead_rank, tags, ${columns.names()})
  SELECT ${activeExperiment("?2", "?4")}, ?3, 0, -1, 0, 0, 0, 0, 0, 0, x'ff', '{}', ${columns.fromJson("j.value")}
  FROM ${BOUND_ROWS} j WHERE true
  ON CONFLICT (trace_id) DO UPDATE SET
    stated = stated | excluded.stated,
    received_ms = iif(span_count < excluded.stated_span_count, max(received_ms, ?3), received_ms),
    ${new Columns(traces, STATED_KEYS).each(
      (name, key) => `${name} = iif(${isStated(key, "excluded.")}, excluded.${name}, ${name})`,
    )},
    ${new Columns(traces, REPLACED_KEYS).each((name) => `${name} = coalesce(excluded.${name}, ${name})`)},
    ${new Columns(traces, MERGED_KEYS).each(
      (name) =>
        `${name} = coalesce(json_patch(${name}, excluded.${name}), excluded.${name}, ${name})`,
    )}`;

export function statementUpserts(
  db: Database,
  experimentId: number,
  statements: Statement[],
  { nowMs, isRestore }: { nowMs: number; isRestore: boolean },
): D1PreparedStatement[] {
  const rows = statements.map((each) =>
    columns.encode({
      ...each,
      stated: sumOf(STATED_KEYS, (key) => (each[key] === null ? 0 : STATED[key])),
      startMs: each.startMs ?? 0,
      endMs: each.endMs ?? 0,
      state: each.state ?? "IN_PROGRESS",
      name: each.name ?? "",
    }),
  );
  return jsonBatches(rows).map((json) =>
    db.statement(UPSERT, json, experimentId, nowMs, Number(isRestore)),
  );
}

/** Creates the trace or merges into it, and gives it as it then is. Safe to repeat. */
export async function writeStatement(
  db: Database,
  experimentId: number,
  statement: Statement,
  links: Label[],
  nowMs: number,
): Promise<StoredTrace> {
  const { traceId } = statement;
  await db.checkRoom();
  const results = await db
    .batch([
      ...statementUpserts(db, experimentId, [statement], { nowMs, isRestore: false }),
      ...dropMisplaced(db, [traceId]),
      ...touchTrace(db, traceId),
      ...labelStatements(db, links, nowMs),
      selectTracesById(db, [traceId]),
    ])
    .catch(explainNoExperiment(experimentId))
    .catch(explainSize("trace", "The tags and metadata of a trace"));
  const traceRows = results.pop() as Row[];
  checkLabelsStored(results);
  return decodeTraces(traceRows)[0] as StoredTrace;
}
