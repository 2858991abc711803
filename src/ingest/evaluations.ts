import { runsWithin } from "../group.ts";
import { limits, MiB } from "../limits.ts";
import { decodeLogRecords, type LogRecord } from "../otlp/logs.ts";
import { LogsData } from "../otlp/messages.ts";
import type { Span } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import type { NewAssessment } from "../store/assessments.ts";
import type { Database } from "../store/database.ts";
import { findRespondingSpans } from "../store/responses.ts";
import { asFeedback, EVALUATION_EVENT, type Evaluation } from "../translate/evaluation.ts";
import { hashResponseId } from "../translate/summary.ts";
import { asText } from "../translate/values.ts";
import { checkAmount } from "./amount.ts";
import { addAssessments } from "./annotations.ts";

const RUN_BYTES = 2 * MiB;
/** What a record's row weighs in a run, which bounds the count of tiny ones. */
const ROW_BYTES = 1024;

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
  checkAmount(data);
  const outcome = { others: 0, unusable: 0 };
  for (const records of runsWithin(
    decodeLogRecords(data, MiB),
    RUN_BYTES,
    ({ size }) => size + ROW_BYTES,
  )) {
    const evaluations = records.filter((record) => record.eventName === EVALUATION_EVENT);
    const feedback = asAssessments(await withSpans(db, experimentId, evaluations), nowMs);
    const { refused } = await addAssessments(db, feedback, { likelyOwner: experimentId });
    // One that has been edited since it first came is stored all the same.
    const stored = feedback.length - refused.filter(({ reason }) => reason !== "idTaken").length;
    outcome.others += records.length - evaluations.length;
    outcome.unusable += evaluations.length - stored;
  }
  return outcome;
}

/** The evaluations among these spans' events, as feedback on their spans. */
export function evaluationsIn(spans: Span[], nowMs: number): NewAssessment[] {
  const evaluations = spans.flatMap(({ traceId, spanId, scope, events }) =>
    events()
      .filter((event) => event.name === EVALUATION_EVENT)
      .map(({ timeNs, attributes }) => ({ traceId, spanId, scope, timeNs, attributes })),
  );
  return asAssessments(evaluations, nowMs);
}

function asAssessments(evaluations: Evaluation[], nowMs: number): NewAssessment[] {
  return evaluations.flatMap((evaluation) => asFeedback(evaluation, nowMs) ?? []);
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
