import type { NewAssessment } from "../model/assessment.ts";
import { limits, MiB } from "../model/limits.ts";
import { chunksWithin } from "../model/lists.ts";
import { decodeLogRecords, type LogRecord } from "../otlp/logs.ts";
import { LogsData } from "../otlp/proto.ts";
import type { Span } from "../otlp/span.ts";
import { validateRequest } from "../otlp/validate.ts";
import type { Storage, Volume } from "../store/storage.ts";
import { findRespondingSpans } from "../store/volume/queries/responses.ts";
import { asFeedback, EVALUATION_EVENT, type Evaluation } from "../translate/evaluation.ts";
import { hashResponseId } from "../translate/summary.ts";
import { asText } from "../translate/values.ts";
import { checkAmount } from "./amount.ts";
import { addAssessments } from "./annotations.ts";

const CHUNK_BYTES = 2 * MiB;
/** This is added to each record's size, so that a chunk cannot hold very many tiny records. */
const ROW_BYTES = 1024;

export interface LogsOutcome {
  /** Records that are not evaluations. */
  others: number;
  /** Evaluations without a name, or without a span that could be found. */
  unusable: number;
}

/** Stores the evaluations of an OTLP `LogsData` as feedback. It is safe to repeat. */
export async function ingestLogs(
  storage: Storage,
  experimentId: number,
  data: Buffer,
): Promise<LogsOutcome> {
  validateRequest(data, LogsData);
  checkAmount(data);
  const outcome = { others: 0, unusable: 0 };
  for (const records of chunksWithin(
    decodeLogRecords(data, MiB),
    CHUNK_BYTES,
    ({ size }) => size + ROW_BYTES,
  )) {
    const evaluations = records.filter((record) => record.eventName === EVALUATION_EVENT);
    const feedback = asAssessments(
      await withSpans(storage.volume, experimentId, evaluations),
      Date.now(),
    );
    const { refused } = await addAssessments(storage, feedback, { likelyOwner: experimentId });
    // An evaluation whose ID is taken was stored before and edited since, so it counts as stored.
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

/** A record that has no trace ID may name the response that it judges, and so lead to its span. */
async function withSpans(
  volume: Volume,
  experimentId: number,
  records: LogRecord[],
): Promise<Evaluation[]> {
  const hashes = records.map(({ traceId, attributes }) => {
    const id = traceId === "" && asText(attributes.get("gen_ai.response.id"), limits.nameChars);
    return id ? hashResponseId(id) : undefined;
  });
  const wanted = hashes.filter((hash) => hash !== undefined);
  const found = wanted.length > 0 ? await findRespondingSpans(volume, experimentId, wanted) : [];
  const byHash = new Map<unknown, object>(
    found.map(({ responseHash, traceId, spanId }) => [responseHash, { traceId, spanId }]),
  );
  return records
    .map((record, index) => ({ ...record, ...byHash.get(hashes[index]) }))
    .filter(({ traceId }) => traceId !== "");
}
