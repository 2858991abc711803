import { accepts } from "hono/accepts";
import { encodeSpans } from "../otlp/encode.ts";
import { json, protobuf } from "../otlp/encodings.ts";
import { jsonFromProtobuf } from "../otlp/to-json.ts";
import { type OpenTrace, readTrace } from "../read/traces.ts";
import { runArchivePass } from "../services.ts";
import { router } from "./context.ts";
import { parseTraceId } from "./ids.ts";
import { respondWith } from "./streaming.ts";

export const apiV1 = router();

apiV1.post("/archive/run", async (c) => c.json(await runArchivePass(c.env)));

apiV1.get("/traces/:traceId/otlp", async (c) => {
  const trace = await readTrace(c.var.services, parseTraceId(c.req.param("traceId")));
  const supports = [json.contentType, protobuf.contentType];
  const contentType = accepts(c, { header: "Accept", supports, default: json.contentType });
  const messages = asMessages(trace);
  const chunks = contentType === protobuf.contentType ? messages : jsonFromProtobuf(messages);
  return respondWith(chunks, contentType);
});

/** Protobuf messages merge when joined, so these end to end are one message. */
async function* asMessages({ windows }: OpenTrace): AsyncGenerator<Buffer> {
  for await (const window of windows) {
    yield Buffer.concat(encodeSpans(window.map(({ span }) => span)));
  }
}
