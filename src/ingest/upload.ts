import { Fault } from "../fault.ts";
import { decodeSpans } from "../otlp/decode.ts";
import { encodeSpans } from "../otlp/encode.ts";
import { protobufFromTracesJson } from "../otlp/from-traces-json.ts";
import type { Span } from "../otlp/span.ts";
import type { Database } from "../store/database.ts";
import { foreignTrace } from "../store/early.ts";
import { ownerNotFound } from "../store/files.ts";
import { loadStoredCopies } from "../store/snapshot.ts";
import { fidelityOf } from "../translate/fidelity.ts";
import { ingest } from "./ingest.ts";

/** Stores the spans of an uploaded `traces.json`, as if they had come by OTLP. Safe to repeat. */
export async function ingestUpload(
  db: Database,
  { experimentId, traceId }: { experimentId: number; traceId: string },
  text: string,
  nowMs: number,
): Promise<void> {
  const data = protobufFromTracesJson(text, traceId);
  const stored = await loadStoredCopies(db, traceId);
  if ((stored.experimentId ?? experimentId) !== experimentId) {
    throw ownerNotFound({ experimentId, id: `tr-${traceId}` });
  }
  // Python uploads a whole trace when only its last spans are still on their way.
  const wouldLose = (span: Span): boolean => {
    const copy = stored.copies.get(span.spanId);
    return copy?.endNs === span.endNs && copy.fidelity > fidelityOf(span);
  };
  const news = [...decodeSpans(data)].filter((span) => !wouldLose(span));
  const { withoutId, foreign, ofDeleted } = await ingest(
    db,
    { experimentId },
    Buffer.concat(encodeSpans(news)),
    nowMs,
  );
  if (foreign + ofDeleted > 0) throw foreignTrace(traceId);
  if (withoutId > 0) {
    throw new Fault(
      "invalid",
      `${withoutId} spans have no span_id of 8 bytes in base64. The others were stored.`,
    );
  }
}
