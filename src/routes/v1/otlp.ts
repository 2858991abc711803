import { accepts } from "hono/accepts";
import { z } from "zod";
import { Fault } from "../../model/fault.ts";
import { parseTraceId } from "../../model/ids.ts";
import { traceNotFound } from "../../model/trace.ts";
import { encodeSpans } from "../../otlp/encode.ts";
import { json, protobuf } from "../../otlp/encodings.ts";
import {
  COUNTED_TYPE,
  countsClosing,
  countsOpening,
  type SpanCounts,
} from "../../otlp/span-counts.ts";
import { jsonFromProtobuf } from "../../otlp/to-json.ts";
import { readTraces } from "../../read/traces.ts";
import type { Storage } from "../../store/storage.ts";
import { endpoint } from "../endpoint.ts";
import { respondInChunks } from "../streaming.ts";

/** This many trace IDs fit well within Cloudflare's limit on the length of a URL. */
const TRACES_AT_ONCE = 100;

export const otlpExportEndpoint = endpoint("GET /api/v1/traces/:traceId/otlp", ["read"], {
  summary:
    `A trace as it was sent, or up to ${TRACES_AT_ONCE} with commas between their IDs: ` +
    `OTLP JSON, or protobuf with Accept: ${protobuf.contentType}`,
  reply: z.object({ resourceSpans: z.array(z.looseObject({})) }),
  async handle({ c, storage, param }) {
    const traceIds = new Set(param("traceId").split(",").map(parseTraceId));
    if (traceIds.size > TRACES_AT_ONCE) {
      throw new Fault("invalid", `At most ${TRACES_AT_ONCE} traces can be read at once.`);
    }
    const supports = [json.contentType, protobuf.contentType, COUNTED_TYPE];
    const contentType = accepts(c, { header: "Accept", supports, default: json.contentType });
    const messages = asMessages(storage, traceIds, contentType === COUNTED_TYPE);
    const chunks = contentType === json.contentType ? jsonFromProtobuf(messages) : messages;
    return respondInChunks(c, chunks, contentType);
  },
});

/**
 * Yields the spans as protobuf messages. Protobuf merges messages that are concatenated, so the
 * client reads them as one.
 */
async function* asMessages(
  storage: Storage,
  traceIds: Set<string>,
  isCounted: boolean,
): AsyncGenerator<Buffer> {
  if (isCounted) yield countsOpening();
  const counts: SpanCounts = {};
  for await (const { trace, windows } of readTraces(storage, [...traceIds])) {
    let count = 0;
    for await (const window of windows) {
      yield Buffer.concat(encodeSpans(window.map(({ span }) => span)));
      count += window.length;
    }
    counts[trace.traceId] = count;
  }
  const missing = [...traceIds].find((traceId) => !(traceId in counts));
  if (missing) throw traceNotFound(`tr-${missing}`);
  if (isCounted) yield countsClosing(counts);
}
