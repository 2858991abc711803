import { runsWithin } from "../group.ts";
import { limits, MiB } from "../limits.ts";
import { decodeLogRecords, type LogRecord } from "../otlp/logs.ts";
import { LogsData } from "../otlp/messages.ts";
import type { Span } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import { insertAssessments } from "../store/assessments.ts";
import type { Database } from "../store/database.ts";
import { findRespondingSpans } from "../store/responses.ts";
import { asFeedback, EVALUATION_EVENT, type Evaluation } from "../translate/evaluation.ts";
import { hashResponseId } from "../translate/summary.ts";
import { asText } from "../translate/values.ts";

const RECORDS_PER_RUN = 2000;

export interface LogsOutcome {
  /** Records that are no evaluation. */
  others: number;
  /** Evaluations without a name, or without a span that could be found. */
  unusable: number;
}

/** Stores the evaluations of an OTLP `LogsData` as feedback. Safe to repeat. */
export async function ingestLogs(
  db: Database,
  experimentId: number,
  data: Buffer,
  nowMs: number,
): Promise<LogsOutcome> {
  validateRequest(data, LogsData);
  const outcome = { others: 0, unusable: 0 };
  for (const records of runsWithin(decodeLogRecords(data, MiB), RECORDS_PER_RUN, () => 1)) {
    const evaluations = records.filter((record) => record.eventName === EVALUATION_EVENT);
    const stored = await store(db, await withSpans(db, experimentId, evaluations), nowMs);
    outcome.others += records.length - evaluations.length;
    outcome.unusable += evaluations.length - stored;
  }
  return outcome;
}

/** Stores the evaluations among these spans' events as feedback on their spans. */
export async function ingestEvaluationEvents(
  db: Database,
  spans: Span[],
  nowMs: number,
): Promise<void> {
  const evaluations = spans.flatMap(({ traceId, spanId, scope, events }) =>
    events()
      .filter((event) => event.name === EVALUATION_EVENT)
      .map(({ timeNs, attributes }) => ({ traceId, spanId, scope, timeNs, attributes })),
  );
  await store(db, evaluations, nowMs);
}

async function store(db: Database, evaluations: Evaluation[], nowMs: number): Promise<number> {
  const feedback = evaluations.flatMap((evaluation) => asFeedback(evaluation, nowMs) ?? []);
  await insertAssessments(db, feedback, nowMs);
  return feedback.length;
}

/** A record outside any trace may still name the response that it judges. */
async function withSpans(
  db: Database,
  experimentId: number,
  records: LogRecord[],
): Promise<Evaluation[]> {
  const hashes = records.map(({ traceId, attributes }) => {
    const id = traceId === "" && asText(attributes.get("gen_ai.response.id"), limits.nameChars);
    return id ? hashResponseId(id) : undefined;
  });
  const wanted = hashes.filter((hash) => hash !== undefined);
  const found = wanted.length > 0 ? await findRespondingSpans(db, experimentId, wanted) : [];
  const byHash = new Map<unknown, object>(
    found.map(({ responseHash, traceId, spanId }) => [responseHash, { traceId, spanId }]),
  );
  return records
    .map((record, index) => ({ ...record, ...byHash.get(hashes[index]) }))
    .filter(({ traceId }) => traceId !== "");
}
