// The real server on MinIO, killed under load and cut off from its bucket.
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { GetObjectCommand, paginateListObjectsV2 } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test, vi } from "vitest";
import { seededRandom } from "../../bench/prose.ts";
import { EXPERIMENTS, mlflowId, PROTOBUF, TRACES } from "../support/client.ts";
import { launch, scratchFolder } from "../support/launch.ts";
import { decodeRequest, encodeRequest } from "../support/proto.ts";
import { chat, noise, request, span, usageOf } from "../support/spans.ts";
import { startMinio } from "./minio.ts";

const KILLS = 4;
const TRACES_PER_CLIENT = 30;
const numberOf = (name) => Number(name.slice("span ".length));

async function shown(api) {
  const traces = {};
  for (const number of await api.find("")) {
    const { trace_info, spans } = await api.trace(number);
    expect(usageOf(trace_info).total_tokens).toBe(2 * spans.length);
    const feedback = (trace_info.assessments ?? []).map((each) => each.feedback.value);
    traces[number] = { spans: spans.map(({ name }) => numberOf(name)), feedback };
  }
  return traces;
}

async function packedSpans({ s3 }) {
  const numbers = [];
  for await (const { Contents = [] } of paginateListObjectsV2(
    { client: s3 },
    { Bucket: "traces" },
  )) {
    for (const { Key } of Contents.filter((each) => each.Key.endsWith(".otlp"))) {
      const { Body } = await s3.send(new GetObjectCommand({ Bucket: "traces", Key }));
      const input = await Body.transformToByteArray();
      const { resourceSpans } = decodeRequest(
        execFileSync("gzip", ["-dc"], { input, maxBuffer: 2 ** 28 }),
      );
      for (const { scopeSpans } of resourceSpans)
        numbers.push(...scopeSpans[0].spans.map(({ name }) => numberOf(name)));
    }
  }
  return numbers;
}

test("kill -9 and a bucket outage lose nothing, double nothing and bring nothing back", {
  timeout: 240_000,
}, async () => {
  const minio = await startMinio();
  onTestFinished(minio.stop);
  const dataDir = scratchFolder();
  let server = await launch(dataDir, minio.variables);
  const model = {};
  const tally = { answered: 0, retried: 0 };
  let isRunning = true;
  let lastId = 0;

  async function insist(send) {
    for (;;) {
      const { status } = await send(server.api).catch(() => ({ status: 503 }));
      if (status === 200) return tally.answered++;
      expect(status).toBe(503);
      tally.retried++;
      await sleep(100);
    }
  }
  async function client(index) {
    const random = seededRandom(index);
    while (isRunning) {
      const trace = index * TRACES_PER_CLIENT + Math.floor(random() * TRACES_PER_CLIENT);
      const [roll, id] = [random(), ++lastId];
      if (roll < 0.7 || !model[trace]) {
        const body = encodeRequest(
          request([
            span({ trace, id, parent: 1e9, attributes: { ...chat(1, 1), text: noise(3000) } }),
          ]),
        );
        await insist((api) => api.post(body, PROTOBUF));
        model[trace] ??= { spans: [], feedback: [] };
        model[trace].spans.push(id);
      } else if (roll < 0.93) {
        await insist((api) =>
          api.call("POST", "/api/v1/feedback", {
            trace_id: mlflowId(trace),
            name: "n",
            value: id,
            id: `id-${id}`,
          }),
        );
        model[trace].feedback.push(id);
      } else {
        await insist((api) =>
          api.call("POST", `${TRACES}/delete-traces`, {
            experiment_id: "0",
            request_ids: [mlflowId(trace)],
          }),
        );
        delete model[trace];
      }
    }
  }
  async function passes() {
    const archiveNow = {
      experiment_id: "0",
      key: "mlflow.trace.archiveNow",
      value: '{"older_than": null}',
    };
    while (isRunning) {
      await insist((api) => api.call("POST", `${EXPERIMENTS}/set-experiment-tag`, archiveNow));
      await insist((api) => api.call("POST", "/api/v1/archive/run"));
    }
  }
  const work = Promise.all([client(1), client(2), client(3), passes(), passes()]);
  const someMore = (key, amount) => {
    const goal = tally[key] + amount;
    return vi.waitFor(() => expect(tally[key]).toBeGreaterThan(goal), { timeout: 60_000 });
  };

  for (let kill = 0; kill < KILLS; kill++) {
    await someMore("answered", 150);
    await server.stop("SIGKILL");
    server = await launch(dataDir, minio.variables);
  }
  await someMore("answered", 100);
  await minio.outage(() => someMore("retried", 10));
  await someMore("answered", 100);
  isRunning = false;
  await work;
  expect(await shown(server.api)).toEqual(model);

  for (let more = true; more; ) ({ more } = await server.api.archiveNow());
  expect(await shown(server.api)).toEqual(model);
  // What a killed pass uploaded stays for an hour, so a span may be in two packs until then.
  const live = Object.values(model).flatMap(({ spans }) => spans);
  expect(new Set(await packedSpans(minio))).toEqual(new Set(live));

  const fresh = await launch(scratchFolder(), minio.variables);
  await fresh.api.restore();
  expect(await shown(fresh.api)).toEqual(model);
});
