import { expect, test } from "vitest";
import {
  ARTIFACTS,
  EXPERIMENTS,
  JSON_TYPE,
  RUNS,
  startRequest,
  TRACES,
} from "../support/client.ts";
import { apartFromLocation, request, span } from "../support/spans.ts";
import {
  api,
  apiWith,
  bucketText,
  bucketWith,
  count,
  metered,
  restored,
  runCron,
  wait,
} from "./harness.ts";

const DAY = 86_400_000;
const secret = (trace) => span({ trace, attributes: { "input.value": `secret ${trace}` } });

/** An experiment with an archived trace, a recent one, one without spans, and a run with a file. */
async function populate() {
  const experiment_id = await api.createExperiment("secret app", { note: "secret tag" });
  const to = { "x-mlflow-experiment-id": experiment_id };
  const run = await api.createRun({ experiment_id, run_name: "secret run" });
  const file = `${ARTIFACTS}/${experiment_id}/${run}/artifacts/a`;
  await api.fetch(file, { method: "PUT", body: "secret file" });
  await api.send([secret(1)], to);
  await api.archiveNow(experiment_id);
  await api.send([secret(2)], to);
  await api.start({ request_preview: "secret 3" }, 3, experiment_id);
  return {
    experiment_id,
    to,
    ask: (action, server = api) =>
      server.call("POST", `${EXPERIMENTS}/${action}`, { experiment_id }),
    purge: (server = api) => server.call("POST", `/api/v1/experiments/${experiment_id}/purge`),
    contents: async (server) => [
      await server.find("", {}, [experiment_id]),
      ...(await Promise.all([1, 2].map(server.trace))).map(apartFromLocation),
      await server.ok("GET", `${RUNS}/get?run_id=${run}`),
      String(Buffer.from(await (await server.fetch(file)).arrayBuffer())),
    ],
  };
}

async function expectNothingLeft({ experiment_id, ask }) {
  expect(await bucketText()).not.toContain("secret");
  expect(await Promise.all(["traces", "runs", "experiment_tags"].map(count))).toEqual([0, 0, 0]);
  for (const server of [api, await restored()]) {
    expect((await ask("restore", server)).status).toBe(404);
    const { experiments } = await server.ok("POST", `${EXPERIMENTS}/search`, { view_type: "ALL" });
    expect(experiments.map(({ name }) => name)).toEqual(["Default"]);
    expect(await server.createExperiment("secret app")).not.toBe(experiment_id);
  }
}

test("a deleted experiment can be restored whole for 30 days, even from the archive alone", async () => {
  const { ask, contents } = await populate();
  const before = await contents(api);
  await ask("delete");
  wait(30 * DAY - 60_000);
  await runCron();
  for (const server of [await restored(), api]) {
    expect((await ask("restore", server)).status).toBe(200);
    expect(await contents(server)).toEqual(before);
  }
  wait(DAY);
  expect((await api.runPass()).deleted).toBe(0);
});

test.each([
  [{}, 30],
  [{ SPANLOFT_PURGE_AFTER: "2d" }, 2],
])("with %j it is purged %i days after it was first deleted", async (settings, days) => {
  const experiment = await populate();
  await experiment.ask("delete");
  wait((days - 1) * DAY);
  await experiment.ask("delete");
  expect((await apiWith(settings).runPass()).deleted).toBe(0);
  wait(DAY);
  expect((await apiWith(settings).runPass()).deleted).toBe(3);
  await expectNothingLeft(experiment);
});

test("an admin purges a deleted experiment at once, and no other", async () => {
  const experiment = await populate();
  expect((await experiment.purge()).body.message).toMatch(/must be deleted before/);
  await experiment.ask("delete");
  expect((await experiment.purge()).body).toEqual({ deleted: 3, more: false });
  expect((await experiment.purge()).body).toEqual({ deleted: 0, more: false });
  expect(await (await restored()).find("", {}, [experiment.experiment_id])).toEqual([]);
  await api.runPass();
  await expectNothingLeft(experiment);
});

test("with the bucket down, deleting and restoring an experiment work, and say so", async () => {
  const { ask, experiment_id } = await populate();
  const down = apiWith({ ARCHIVE: bucketWith({ put: () => Promise.reject(new Error()) }) });
  for (const [action, stage] of [
    ["delete", "deleted"],
    ["restore", "active"],
  ]) {
    expect((await ask(action, down)).status).toBe(200);
    const { experiment } = await api.ok("GET", `${EXPERIMENTS}/get?experiment_id=${experiment_id}`);
    expect(experiment.lifecycle_stage).toBe(stage);
  }
});

test("what is sent for a trace of a deleted experiment is refused by name, and the rest is stored", async () => {
  const { ask, to } = await populate();
  await ask("delete");
  const sameTrace = JSON.stringify(request([span({ id: 2, parent: 1 })]));
  expect((await api.post(sameTrace, { ...JSON_TYPE, ...to })).status).toBe(404);
  const late = request([span({ id: 2, parent: 1 }), span({ trace: 9 })]);
  expect((await (await api.post(JSON.stringify(late), JSON_TYPE)).json()).partialSuccess).toEqual({
    rejectedSpans: "1",
    errorMessage: expect.stringContaining("experiment is deleted"),
  });
  expect((await api.call("POST", TRACES, startRequest({ state: "OK" }))).status).toBe(404);
  expect([await api.find(""), (await api.trace()).spans.length]).toEqual([[9], 1]);
  expect((await metered((server) => server.send([span({ trace: 10 })]))).calls).toBe(1);

  await ask("restore");
  await api.send([span({ id: 2, parent: 1 })]);
  expect((await api.trace()).spans).toHaveLength(2);
});
