import { accepts } from "hono/accepts";
import { z } from "zod";
import { Fault } from "../../fault.ts";
import { encodeSpans } from "../../otlp/encode.ts";
import { json, protobuf } from "../../otlp/encodings.ts";
import { jsonFromProtobuf } from "../../otlp/to-json.ts";
import { readTraces } from "../../read/traces.ts";
import type { Services } from "../../services.ts";
import { traceNotFound } from "../../store/traces.ts";
import { parseTraceId } from "../ids.ts";
import { respondWith } from "../streaming.ts";
import { endpoint } from "./endpoint.ts";

/** As many as fit well within the length of a URL. */
const TRACES_AT_ONCE = 100;

export const otlpEndpoint = endpoint({
  method: "get",
  path: "/traces/{traceId}/otlp",
  summary:
    `A trace as it was sent, or up to ${TRACES_AT_ONCE} with commas between their IDs: ` +
    `OTLP JSON, or protobuf with Accept: ${protobuf.contentType}`,
  reply: z.object({ resourceSpans: z.array(z.looseObject({})) }),
  async handle(c) {
    const traceIds = new Set(c.req.param("traceId")?.split(",").map(parseTraceId));
    if (traceIds.size > TRACES_AT_ONCE) {
      throw new Fault("invalid", `At most ${TRACES_AT_ONCE} traces can be read at once.`);
    }
    const supports = [json.contentType, protobuf.contentType];
    const contentType = accepts(c, { header: "Accept", supports, default: json.contentType });
    const messages = asMessages(c.var.services, traceIds);
    const chunks = contentType === protobuf.contentType ? messages : jsonFromProtobuf(messages);
    return respondWith(c, chunks, contentType);
  },
});

/** Protobuf messages merge when joined, so these end to end are one message. */
async function* asMessages(services: Services, traceIds: Set<string>): AsyncGenerator<Buffer> {
  const unread = new Set(traceIds);
  for await (const { trace, windows } of readTraces(services, [...traceIds])) {
    unread.delete(trace.traceId);
    for await (const window of windows) {
      yield Buffer.concat(encodeSpans(window.map(({ span }) => span)));
    }
  }
  const [missing] = unread;
  if (missing) throw traceNotFound(`tr-${missing}`);
}
