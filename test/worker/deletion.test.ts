import { expect, test } from "vitest";
import { mlflowId, TRACES } from "../support/client.ts";
import { noise, START_NS, span } from "../support/spans.ts";
import { api, count } from "./harness.ts";

const START_MS = Number(START_NS / 1_000_000n);
const remove = (body) =>
  api.call("POST", "/api/2.0/mlflow/traces/delete-traces", { experiment_id: "0", ...body });

test("a deleted trace leaves no row, and its neighbours stay", async () => {
  const other = await api.createExperiment("other");
  await api.send([span({ trace: 2 })], { "x-mlflow-experiment-id": other });
  await api.send([span({ attributes: { image: noise(2 ** 21) } })]);
  await api.send([span({ id: 2, parent: 1 })], { "x-mlflow-run-id": "run" });
  await api.tag("a", "b");
  await api.assess({ feedback: { value: 1 } });
  expect(await api.deleteTraces([1, 2, 3])).toBe(1);
  const tables = ["traces", "spans", "contents", "content_parts", "labels", "assessments"];
  expect(await Promise.all(tables.map(count))).toEqual([1, 1, 1, 0, 0, 0]);
  expect((await api.call("GET", `${TRACES}/${mlflowId(1)}`)).status).toBe(404);
});

test("deletion by time is inclusive, takes the oldest first, and goes past one step", async () => {
  await api.send(
    Array.from({ length: 2500 }, (_, index) => span({ trace: index + 1, start: index })),
  );
  const max_timestamp_millis = START_MS + 2497;
  expect((await remove({ max_timestamp_millis, max_traces: 1001 })).body).toEqual({
    traces_deleted: 1001,
  });
  expect((await api.search({ order_by: ["timestamp"] })).traces[0].trace_id).toBe(mlflowId(1002));
  expect((await remove({ max_timestamp_millis })).body).toEqual({ traces_deleted: 1497 });
  expect(await api.find("")).toEqual([2500, 2499]);
});

test.each([
  {},
  { request_ids: [mlflowId(1)], max_timestamp_millis: 1 },
  { request_ids: [mlflowId(1)], max_traces: 1 },
  { max_timestamp_millis: "" },
  { max_timestamp_millis: START_MS * 2, max_traces: 0 },
])("the deletion %j is refused", async (body) => {
  await api.send([span()]);
  expect([(await remove(body)).status, await count("traces")]).toEqual([400, 1]);
});
