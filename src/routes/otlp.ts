import { Fault } from "../fault.ts";
import { ingest } from "../ingest/ingest.ts";
import { MiB } from "../limits.ts";
import { type Encoding, encodingOf, json, protobuf } from "../otlp/encodings.ts";
import { type BodyLimit, readBody } from "./body.ts";
import { router } from "./context.ts";
import { parseExperimentId } from "./ids.ts";
import { Lease } from "./in-flight.ts";

const EXPERIMENT_HEADER = "x-mlflow-experiment-id";

export const otlpRoutes = router();

// https://opentelemetry.io/docs/specs/otlp/#otlphttp
otlpRoutes.post("/v1/traces", async (c) => {
  const encoding = encodingOf(c.req.header("content-type"));
  if (encoding === undefined) {
    throw new Fault(
      "unsupportedMedia",
      `Content-Type must be ${protobuf.contentType} or ${json.contentType}. There is no gRPC: ` +
        "set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf.",
    );
  }
  const experimentId = parseExperimentId(c.req.header(EXPERIMENT_HEADER) || "0", EXPERIMENT_HEADER);

  const lease = new Lease();
  try {
    const data = encoding.toProtobuf(await readBody(c.req.raw, bodyLimit(encoding), lease));
    const { rejectedSpans } = await ingest(c.var.services.db, experimentId, data, Date.now());
    const errorMessage =
      "A span needs a trace ID of 16 bytes and a span ID of 8 bytes, neither all zeros. " +
      "Spans without them were left out, and the rest were stored.";
    const reply = encoding.success(rejectedSpans > 0 ? { rejectedSpans, errorMessage } : undefined);
    // No charset: the Collector reads the reply only if the type matches exactly.
    return new Response(reply, { headers: { "content-type": encoding.contentType } });
  } finally {
    lease.release();
  }
});

otlpRoutes.all("/v1/traces", () => {
  throw new Fault("wrongMethod", "Send traces with POST.");
});

function bodyLimit({ name, maxBodyBytes }: Encoding): BodyLimit {
  return {
    maxBytes: maxBodyBytes,
    refusal:
      `The body is over the limit of ${maxBodyBytes / MiB} MiB of ${name}, after decompression. ` +
      "Send fewer spans at a time: lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE in the SDK, or " +
      "send_batch_max_size in the Collector. If one span is this large, set " +
      "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.",
  };
}
