import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { expect, test } from "vitest";
import { PROTOBUF } from "../support/client.ts";
import { launch, scratchFolder } from "../support/launch.ts";
import {
  apartFromLocation,
  chat,
  costOf,
  locationOf,
  plainAttributes,
  usageOf,
} from "../support/spans.ts";

const EXPORTERS = [
  [JsonExporter, "none"],
  [JsonExporter, "gzip"],
  [ProtobufExporter, "none"],
  [ProtobufExporter, "gzip"],
];

function tracing(exporter) {
  const provider = new TracerProvider({
    resource: resourceFromAttributes({ "service.name": "shop" }),
    spanProcessors: [new BatchSpanProcessor({ exporter })],
  });
  return { tracer: provider.getTracer("tests"), flush: () => provider.forceFlush() };
}

async function exportTrace(exporter) {
  const { tracer, flush } = tracing(exporter);
  const root = tracer.startSpan("agent", {
    startTime: [1769904000, 1],
    attributes: { "input.value": "Grüße 😀" },
  });
  const attributes = { ...chat(1000, 100), mixed: [1.5, 2] };
  const call = tracer.startSpan(
    "chat",
    { attributes, links: [{ context: root.spanContext() }] },
    trace.setSpan(ROOT_CONTEXT, root),
  );
  call.recordException(new Error("slow"));
  call.end();
  await flush();
  root.end();
  await flush();
  return root.spanContext().traceId;
}

test("the stock exporters' traces read the same before and after archival and a restart", async () => {
  const dataDir = scratchFolder();
  const first = await launch(dataDir);
  const before = new Map();
  for (const [Exporter, compression] of EXPORTERS) {
    const id = await exportTrace(new Exporter({ url: `${first.url}/v1/traces`, compression }));
    const { trace_info, spans } = await first.api.trace(id);
    expect(trace_info).toMatchObject({
      state: "OK",
      request_preview: "Grüße 😀",
      tags: { "service.name": "shop" },
    });
    expect([usageOf(trace_info).total_tokens, costOf(trace_info).total_cost]).toEqual([
      1100, 0.00021,
    ]);
    expect(spans).toMatchObject([
      { name: "agent", start_time_unix_nano: "1769904000000000001" },
      { name: "chat", events: [{ name: "exception" }], links: [{ span_id: spans[0].span_id }] },
    ]);
    expect(plainAttributes(spans[1].attributes).mixed).toEqual([1.5, 2]);
    before.set(id, apartFromLocation({ trace_info, spans }));
  }

  await first.api.archiveNow();
  await first.stop();
  const { api } = await launch(dataDir);
  for (const [id, expected] of before) {
    const after = await api.trace(id);
    expect([locationOf(after.trace_info), apartFromLocation(after)]).toEqual([
      "ARCHIVE_REPO",
      expected,
    ]);
  }
});

test("a sender hears why it is refused, even while it is still sending", async () => {
  const { url, api } = await launch(scratchFolder(), { SPANLOFT_ADMIN_KEY: "key" });
  for (const [key, size, code] of [
    ["key", 60_000_000, 413],
    ["wrong", 20_000_000, 401],
  ]) {
    for (const Exporter of [JsonExporter, ProtobufExporter]) {
      const headers = { authorization: `Bearer ${key}` };
      const { tracer, flush } = tracing(new Exporter({ url: `${url}/v1/traces`, headers }));
      tracer.startSpan("huge", { attributes: { text: "x".repeat(size) } }).end();
      await expect(flush()).rejects.toMatchObject([{ code }]);
    }
  }
  for (let attempt = 0; attempt < 5; attempt++) {
    expect((await api.post(Buffer.alloc(40_000_000), PROTOBUF)).status).toBe(413);
  }
});
