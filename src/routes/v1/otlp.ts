import { accepts } from "hono/accepts";
import { z } from "zod";
import { encodeSpans } from "../../otlp/encode.ts";
import { json, protobuf } from "../../otlp/encodings.ts";
import { jsonFromProtobuf } from "../../otlp/to-json.ts";
import { type OpenTrace, readTrace } from "../../read/traces.ts";
import { traceIdOf } from "../ids.ts";
import { respondWith } from "../streaming.ts";
import { endpoint } from "./endpoint.ts";

export const otlpEndpoint = endpoint({
  method: "get",
  path: "/traces/{traceId}/otlp",
  summary: `A trace as it was sent: OTLP JSON, or protobuf with Accept: ${protobuf.contentType}`,
  reply: z.object({ resourceSpans: z.array(z.looseObject({})) }),
  async handle(c) {
    const trace = await readTrace(c.var.services, traceIdOf(c));
    const supports = [json.contentType, protobuf.contentType];
    const contentType = accepts(c, { header: "Accept", supports, default: json.contentType });
    const messages = asMessages(trace);
    const chunks = contentType === protobuf.contentType ? messages : jsonFromProtobuf(messages);
    return respondWith(c, chunks, contentType);
  },
});

/** Protobuf messages merge when joined, so these end to end are one message. */
async function* asMessages({ windows }: OpenTrace): AsyncGenerator<Buffer> {
  for await (const window of windows) {
    yield Buffer.concat(encodeSpans(window.map(({ span }) => span)));
  }
}
