import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { mlflowId, TRACES } from "../support/client.ts";
import { span } from "../support/spans.ts";
import { api, objectKeys } from "./harness.ts";

const idsIn = ({ traces }) => traces.map(({ trace_info }) => trace_info.trace_id);

test("a full batch, which no URL on Cloudflare can hold, is read by POST", async () => {
  const numbers = Array.from({ length: 500 }, (_, index) => 500 - index);
  await api.send(numbers.map((trace) => span({ trace })));
  const trace_ids = numbers.map(mlflowId);
  const all = await api.ok("POST", `${TRACES}/batchGet`, { trace_ids });
  expect(idsIn(all)).toEqual(trace_ids);

  // The most that the docs promise for a GET, with room for a long host name.
  const query = trace_ids.slice(0, 300).map((id) => `trace_ids=${id}`);
  const path = `${TRACES}/batchGet?${query.join("&")}`;
  expect(path.length).toBeLessThan(15_000);
  expect((await api.ok("GET", path)).traces).toEqual(all.traces.slice(0, 300));

  const tooMany = { trace_ids: [...trace_ids, mlflowId(501)] };
  expect((await api.call("POST", `${TRACES}/batchGet`, tooMany)).status).toBe(400);
});

test("experiment_ids narrows a batch, as in MLflow", async () => {
  const other = await api.createExperiment("other");
  await api.send([span()]);
  await api.send([span({ trace: 2 })], { "x-mlflow-experiment-id": other });
  const trace_ids = [1, 2].map(mlflowId);
  const query = `trace_ids=${trace_ids.join("&trace_ids=")}&experiment_ids=${other}`;
  expect(idsIn(await api.ok("GET", `${TRACES}/batchGet?${query}`))).toEqual([mlflowId(2)]);
  const body = { trace_ids, experiment_ids: ["0"] };
  expect(idsIn(await api.ok("POST", `${TRACES}/batchGet`, body))).toEqual([mlflowId(1)]);
  expect((await api.ok("POST", `${TRACES}/batchGetInfos`, body)).trace_infos).toHaveLength(1);
});

test("a trace whose pack is lost is named, and the rest of its batch is given", async () => {
  await api.send([span()]);
  await api.archiveNow();
  await env.ARCHIVE.delete((await objectKeys()).find((key) => key.endsWith(".otlp")));
  await api.send([span({ trace: 2 })]);
  const reply = await api.ok(
    "GET",
    `${TRACES}/batchGet?trace_ids=${mlflowId(1)}&trace_ids=${mlflowId(2)}`,
  );
  expect([idsIn(reply), reply.unreadable]).toEqual([
    [mlflowId(2)],
    [{ trace_id: mlflowId(1), reason: expect.stringContaining("missing") }],
  ]);
});
