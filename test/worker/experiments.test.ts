import { expect, test } from "vitest";
import { EXPERIMENTS } from "../support/client.ts";
import { api } from "./harness.ts";

const get = async (id) =>
  (await api.ok("GET", `${EXPERIMENTS}/get?experiment_id=${id}`)).experiment;
const errorOf = async (...call) => {
  const { status, body } = await api.call(...call);
  return `${status} ${body.error_code}`;
};

test("experiment 0 is there from the start", async () => {
  expect(await get(0)).toMatchObject({
    experiment_id: "0",
    name: "Default",
    lifecycle_stage: "active",
    artifact_location: "mlflow-artifacts:/0",
    effective_trace_archival_retention: "7d",
  });
});

test("an experiment is created once, and found by ID and by name", async () => {
  const name = "/Users/é's app + 100%";
  const id = await api.createExperiment(name, [{ key: "team", value: "a" }]);
  const byName = await api.ok(
    "GET",
    `${EXPERIMENTS}/get-by-name?${new URLSearchParams({ experiment_name: name })}`,
  );
  expect(byName.experiment).toEqual(await get(id));
  expect(byName.experiment).toMatchObject({
    experiment_id: id,
    name,
    tags: [{ key: "team", value: "a" }],
  });
  expect(await errorOf("POST", `${EXPERIMENTS}/create`, { name, tags: { team: "b" } })).toBe(
    "400 RESOURCE_ALREADY_EXISTS",
  );
  expect(await get(id)).toEqual(byName.experiment);
});

test("tags are set, replaced and deleted", async () => {
  const id = await api.createExperiment("app", { a: "1" });
  await api.setTag("b", "2", id);
  await api.setTag("a", "3", id);
  expect((await get(id)).tags).toEqual([
    { key: "a", value: "3" },
    { key: "b", value: "2" },
  ]);
  const deletion = [
    "POST",
    `${EXPERIMENTS}/delete-experiment-tag`,
    { experiment_id: id, key: "a" },
  ];
  await api.ok(...deletion);
  expect((await get(id)).tags).toEqual([{ key: "b", value: "2" }]);
  expect(await errorOf(...deletion)).toBe("404 RESOURCE_DOES_NOT_EXIST");
});

test("what does not exist is 404, and bad input is 400", async () => {
  const setTag = (body) =>
    errorOf("POST", `${EXPERIMENTS}/set-experiment-tag`, { experiment_id: "0", ...body });
  expect([
    await errorOf("GET", `${EXPERIMENTS}/get?experiment_id=9999`),
    await errorOf("GET", `${EXPERIMENTS}/get-by-name?experiment_name=none`),
    await setTag({ experiment_id: "9999", key: "a", value: "b" }),
  ]).toEqual(Array(3).fill("404 RESOURCE_DOES_NOT_EXIST"));
  expect([
    await errorOf("GET", `${EXPERIMENTS}/get?experiment_id=x`),
    await errorOf("POST", `${EXPERIMENTS}/create`, { name: "" }),
    await errorOf("POST", `${EXPERIMENTS}/create`),
    await setTag({ key: "a=b", value: "c" }),
    await setTag({ key: "mlflow.trace.archivalRetention", value: "7d" }),
    await setTag({ key: "mlflow.trace.archiveNow", value: '{"older_than": "soon"}' }),
    // A misspelling must not be taken for "archive everything".
    await setTag({ key: "mlflow.trace.archiveNow", value: '{"olderThan": "1d"}' }),
  ]).toEqual(Array(7).fill("400 INVALID_PARAMETER_VALUE"));
});
