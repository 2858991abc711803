import { deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { JSON_TYPE, PROTOBUF } from "../support/client.ts";
import { decode, encodeRequest } from "../support/proto.ts";
import { request, span } from "../support/spans.ts";
import { api, apiWith, count } from "./harness.ts";

const ENCODINGS = [
  {
    name: "protobuf",
    headers: PROTOBUF,
    encode: encodeRequest,
    read: async (type, response) => decode(type, await response.arrayBuffer()),
  },
  {
    name: "JSON",
    headers: JSON_TYPE,
    encode: (otlp) => Buffer.from(JSON.stringify(otlp)),
    read: (_type, response) => response.json(),
  },
];

describe.each(ENCODINGS)("$name", ({ headers, encode, read }) => {
  const body = encode(request([span()]));

  async function expectError(response, status, message) {
    expect([response.status, response.headers.get("content-type")]).toEqual([
      status,
      headers["content-type"],
    ]);
    expect((await read("Status", response)).message).toMatch(message);
  }

  test("success is an empty reply of the request's type", async () => {
    const type = `${headers["content-type"].toUpperCase()}; charset=utf-8`;
    const response = await api.post(body, { "content-type": type });
    expect([response.status, response.headers.get("content-type")]).toEqual([
      200,
      headers["content-type"],
    ]);
    expect(await read("Response", response)).toEqual({});
    expect((await api.trace()).spans).toHaveLength(1);
  });

  test("an empty request succeeds", async () => {
    for (const empty of [encode({}), encode(request([])), ""]) {
      const response = await api.post(empty, headers);
      expect([response.status, await read("Response", response)]).toEqual([200, {}]);
    }
  });

  test.each([
    ["gzip", gzipSync],
    [
      "GZIP",
      (bytes) => Buffer.concat([gzipSync(bytes.subarray(0, 9)), gzipSync(bytes.subarray(9))]),
    ],
    ["deflate", deflateSync],
    ["deflate", deflateRawSync],
    ["identity", (bytes) => bytes],
  ])("takes Content-Encoding: %s", async (coding, compress) => {
    const response = await api.post(compress(body), { ...headers, "content-encoding": coding });
    expect(response.status).toBe(200);
    expect((await api.trace()).spans).toHaveLength(1);
  });

  test("a span without valid IDs costs only itself", async () => {
    const bad = [
      span({ trace: 0 }),
      span({ id: 0 }),
      span({ traceId: "abcd" }),
      span({ spanId: undefined }),
    ];
    const response = await api.post(encode(request([...bad, span({ id: 7 })])), headers);
    expect(response.status).toBe(200);
    expect((await read("Response", response)).partialSuccess).toEqual({
      rejectedSpans: "4",
      errorMessage: expect.stringContaining("trace ID"),
    });
    expect((await api.trace()).spans.map(({ name }) => name)).toEqual(["span 7"]);
  });

  test("a body that cannot be read is refused whole", async () => {
    const two = encode(request([span(), span({ id: 2 })]));
    await expectError(await api.post(two.subarray(0, -8), headers), 400, /not valid OTLP/);
    const gzip = { ...headers, "content-encoding": "gzip" };
    await expectError(await api.post(body, gzip), 400, /not valid gzip/);
    await expectError(await api.post(gzipSync(body).subarray(0, -12), gzip), 400, /not valid gzip/);
    await expectError(
      await api.post(body, { ...headers, "content-encoding": "zstd" }),
      415,
      /gzip or deflate/,
    );
    expect(await count("spans")).toBe(0);
  });

  test("an unknown experiment is a permanent error that names it", async () => {
    const to = (id) => api.post(body, { ...headers, "x-mlflow-experiment-id": id });
    await expectError(await to("77"), 404, /experiment with ID 77/);
    await expectError(await to("my-app"), 400, /x-mlflow-experiment-id/);
    expect(await count("spans")).toBe(0);
  });

  test("a failing database is 503 with Retry-After, and no content is logged", async () => {
    const log = vi.spyOn(console, "error").mockImplementation(() => {});
    const watch = async (queries, run, operation) => {
      if (operation !== "traces.write") return run();
      const cause = new Error("D1_ERROR: Network connection lost.");
      throw new Error(`Failed query: ${JSON.stringify(queries)}`, { cause });
    };
    const response = await apiWith({ watch }).post(
      encode(request([span({ name: "secret" })])),
      headers,
    );
    expect(response.headers.get("retry-after")).toBe("1");
    await expectError(response, 503, /^(?!.*secret).*Network connection lost/);
    expect(log.mock.calls.join()).toMatch(/^(?!.*secret).*Network connection lost/s);
  });
});

test("other media types and methods are refused", async () => {
  const response = await api.post("x", { "content-type": "application/grpc" });
  expect([response.status, (await response.json()).message]).toEqual([
    415,
    expect.stringContaining("http/protobuf"),
  ]);
  const get = await api.fetch("/v1/traces");
  expect([get.status, get.headers.get("allow")]).toEqual([405, "POST"]);
});

test("a write whose answer was lost is safe to retry", async () => {
  const watch = async (_queries, run, operation) => {
    const results = await run();
    if (operation !== "traces.write") return results;
    throw new Error("D1_ERROR: Network connection lost.");
  };
  expect((await apiWith({ watch }).post(encodeRequest(request([span()])), PROTOBUF)).status).toBe(
    503,
  );
  await api.send([span()]);
  expect([await count("spans"), await count("contents")]).toEqual([1, 1]);
});

test("the first experiment to store a span owns the trace", async () => {
  const experiment = await api.createExperiment("first");
  await api.send([span({ id: 2, parent: 1 })], { "x-mlflow-experiment-id": experiment });
  await api.send([span()]);
  const { trace_info, spans } = await api.trace();
  expect([trace_info.trace_location.mlflow_experiment.experiment_id, spans.length]).toEqual([
    experiment,
    2,
  ]);
  expect((await api.search()).traces).toEqual([]);
});
