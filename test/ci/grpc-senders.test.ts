// Stock gRPC senders, against a server whose database fails at first, so that they must retry.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundle, ROOT } from "../../cli/project.ts";
import { startServer } from "../../cli/server.ts";
import { PROTOBUF } from "../support/client.ts";
import { clientOf, freePort, scratchFolder, start } from "../support/launch.ts";
import { encodeRequest } from "../support/proto.ts";
import { request, span } from "../support/spans.ts";
import { runPython } from "./run-python.ts";

const script = await bundle("test/support/flaky-worker.ts");

async function serve() {
  const variables = { SPANLOFT_ADMIN_KEY: "a-secret-key" };
  const dataDir = scratchFolder();
  const server = await startServer({ script, port: 0, grpcPort: 0, dataDir, variables });
  onTestFinished(server.stop);
  const api = clientOf(server.url, variables.SPANLOFT_ADMIN_KEY);
  const experiment = await api.createExperiment("app");
  return { ...server, api, experiment, key: await api.createKey(["ingest"]) };
}

async function sendFromPython(endpoint, variables = {}) {
  const settings = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, ...variables };
  const logged = (await runPython("export_over_grpc.py", "", [], settings)).trim().split("\n");
  return { trace: logged.pop(), logged };
}

async function expectStored({ api, experiment }, trace) {
  const summary = async () => {
    const { trace_info, spans } = await api.trace(trace);
    const { experiment_id } = trace_info.trace_location.mlflow_experiment;
    return [experiment_id, trace_info.request_preview, spans.length];
  };
  await expect.poll(summary, { timeout: 30_000 }).toEqual([experiment, "Grüß Gott", 6]);
}

test.each([{}, { OTEL_EXPORTER_OTLP_COMPRESSION: "gzip" }])(
  "Python's exporters send spans and logs, and wait as long as they are told (%o)",
  async (variables) => {
    const server = await serve();
    const { trace, logged } = await sendFromPython(server.grpcUrl, {
      OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${server.key},x-mlflow-experiment-id=${server.experiment}`,
      ...variables,
    });
    const retried = expect.stringMatching(/UNAVAILABLE .* retrying in 1.00s/);
    expect(logged).toEqual([retried, retried]);
    await expectStored(server, trace);
  },
);

test("Python's exporters say why a call without a key failed, and do not retry it", async () => {
  const { logged } = await sendFromPython((await serve()).grpcUrl);
  const refused = expect.stringMatching(/Failed to export .*UNAUTHENTICATED.* A key is needed/);
  expect(logged).toEqual([refused, refused]);
});

test("the Collector sends spans and logs, obeys RetryInfo, and reports a partial success", async () => {
  const server = await serve();
  const [grpc, http] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
  const pipeline = { receivers: ["otlp"], exporters: ["otlp_grpc"] };
  const config = {
    receivers: {
      otlp: {
        protocols: { grpc: { endpoint: grpc, max_recv_msg_size_mib: 8 }, http: { endpoint: http } },
      },
    },
    exporters: {
      otlp_grpc: {
        endpoint: new URL(server.grpcUrl).host,
        tls: { insecure: true },
        headers: {
          authorization: `Bearer ${server.key}`,
          "x-mlflow-experiment-id": server.experiment,
        },
        retry_on_failure: { initial_interval: "10ms" },
      },
    },
    service: {
      pipelines: { traces: pipeline, logs: pipeline },
      telemetry: { metrics: { level: "none" } },
    },
  };
  const file = join(scratchFolder(), "collector.yaml");
  writeFileSync(file, JSON.stringify(config));
  const collector = start(join(ROOT, ".tools/collector"), ["--config", `file:${file}`]);
  onTestFinished(() => collector.stop());
  await collector.printed(/Everything is ready/);

  await expectStored(server, (await sendFromPython(`http://${grpc}`)).trace);
  await collector.printed(/Throttle \(1s\)/);
  await clientOf(`http://${http}`).post(
    encodeRequest(request([span({ id: 0 }), span()])),
    PROTOBUF,
  );
  await collector.printed(/Partial success.*A span needs a trace ID.*"dropped_spans": 1/);
});
