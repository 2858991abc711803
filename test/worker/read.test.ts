import { expect, test } from "vitest";
import { TRACES } from "../support/client.ts";
import { keyValues, span, spanId, traceId } from "../support/spans.ts";
import { api, metered } from "./harness.ts";

const id = (number) => `tr-${traceId(number)}`;
const base64 = (hex) => Buffer.from(hex, "hex").toString("base64");
const locations = [{ mlflow_experiment: { experiment_id: "0" } }];

test("a span has MLflow's shape, and the root comes first", async () => {
  const attributes = keyValues({ json: '{"a":1}' });
  await api.send([
    span({ id: 3, parent: 1, start: 2 }),
    span({
      id: 2,
      parent: 1,
      start: 0,
      kind: 3,
      status: { code: 2, message: "failed" },
      events: [{ name: "exception", timeUnixNano: "1769904000000000005", attributes }],
      links: [{ traceId: traceId(8), spanId: spanId(9) }],
    }),
    span({ start: 1 }),
  ]);
  const { spans } = await api.trace();
  expect(spans.map(({ name }) => name)).toEqual(["span 1", "span 2", "span 3"]);
  expect(spans[0]).not.toHaveProperty("parent_span_id");
  expect(spans[1]).toEqual({
    trace_id: base64(traceId(1)),
    span_id: base64(spanId(2)),
    parent_span_id: base64(spanId(1)),
    name: "span 2",
    kind: "SPAN_KIND_CLIENT",
    start_time_unix_nano: "1769904000000000001",
    end_time_unix_nano: "1769904000010000001",
    attributes: expect.arrayContaining([
      { key: "mlflow.traceRequestId", value: { string_value: id(1) } },
    ]),
    events: [
      {
        name: "exception",
        time_unix_nano: "1769904000000000005",
        attributes: [{ key: "json", value: { string_value: '{"a":1}' } }],
      },
    ],
    links: [{ trace_id: base64(traceId(8)), span_id: base64(spanId(9)) }],
    status: { code: "STATUS_CODE_ERROR", message: "failed" },
  });
});

test("a missing trace is RESOURCE_DOES_NOT_EXIST, and a missing route is not", async () => {
  for (const path of [
    `${TRACES}/${id(5)}`,
    `${TRACES}/get?trace_id=${id(5)}`,
    `${TRACES}/nonsense`,
    `/api/v1/traces/${traceId(5)}/otlp`,
  ]) {
    expect(await api.call("GET", path)).toMatchObject({
      status: 404,
      body: { error_code: "RESOURCE_DOES_NOT_EXIST" },
    });
  }
  expect((await api.call("GET", "/api/nothing")).body.error_code).toBe("ENDPOINT_NOT_FOUND");
  expect((await api.call("GET", `${TRACES}/get`)).status).toBe(400);
});

test("batches keep the order asked for and leave unknown traces out", async () => {
  const numbers = Array.from({ length: 40 }, (_, index) => ((index * 7) % 40) + 1);
  await api.send(
    numbers.map((trace) => span({ trace })).toSorted((a, b) => a.traceId.localeCompare(b.traceId)),
  );
  const asked = ["junk", id(99), ...numbers.map(id)];
  const { traces } = await api.ok(
    "GET",
    `${TRACES}/batchGet?${asked.map((each) => `trace_ids=${each}`).join("&")}`,
  );
  expect(traces.map(({ trace_info, spans }) => [trace_info.trace_id, spans[0].trace_id])).toEqual(
    numbers.map((number) => [id(number), base64(traceId(number))]),
  );
  const { trace_infos } = await api.ok("POST", `${TRACES}/batchGetInfos`, { trace_ids: asked });
  expect(trace_infos).toEqual(traces.map(({ trace_info }) => trace_info));
});

test("search pages newest first across experiments, undisturbed by new traces", async () => {
  const other = await api.createExperiment("other");
  const unasked = await api.createExperiment("unasked");
  const starts = [5, 9, 5, 5, 1, 9, 5];
  for (const [index, start] of starts.entries()) {
    await api.send([span({ trace: index + 1, start })], {
      "x-mlflow-experiment-id": index % 2 ? other : "0",
    });
  }
  await api.send([span({ trace: 50, start: 5 })], { "x-mlflow-experiment-id": unasked });

  const pages = [];
  let page_token: string | undefined;
  do {
    const page = await api.search({ max_results: 2, page_token, order_by: ["timestamp_ms DESC"] }, [
      "0",
      other,
      "0",
    ]);
    pages.push(page.traces.map(({ trace_id }) => Number.parseInt(trace_id.slice(3), 16)));
    page_token = page.next_page_token;
    await api.send([span({ trace: 100 + pages.length, start: 99 })]);
  } while (page_token);
  expect(pages).toEqual([[2, 6], [1, 3], [4, 7], [5]]);
});

test("a page reads rows in proportion to its size, not to the experiment's", async () => {
  await api.send(
    Array.from({ length: 3000 }, (_, index) => span({ trace: index + 1, start: index })),
  );
  const { next_page_token } = await api.search({ max_results: 500 });
  const { read } = await metered(async (own) => {
    const page = await own.search({ max_results: 10, page_token: next_page_token });
    expect(page.traces).toHaveLength(10);
    await own.trace(7);
  });
  expect(read).toBeLessThan(250);
});

test.each([
  [{}, /locations/],
  [{ locations, max_results: 0 }, /max_results/],
  [{ locations, maxResults: 501 }, /max_results/],
  [{ locations, page_token: "eyJvZmZzZXQiOiAxfQ==" }, /page_token/],
])("the search %j is refused with the cause", async (body, message) => {
  expect(await api.call("POST", `${TRACES}/search`, body)).toEqual({
    status: 400,
    body: { error_code: "INVALID_PARAMETER_VALUE", message: expect.stringMatching(message) },
  });
});
