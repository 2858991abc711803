import { expect, test } from "vitest";
import { EXPERIMENTS, PROTOBUF, RUNS } from "../support/client.ts";
import { encodeRequest } from "../support/proto.ts";
import { chat, noise, request, span, usageOf } from "../support/spans.ts";
import { api, apiWith, count, rows } from "./harness.ts";

const LOST = "D1_ERROR: Network connection lost.";

/** Fails the first attempt at each call, before or after it takes effect. */
function failingOnce(when, message = LOST) {
  const seen = new Set();
  return async (queries, run) => {
    // An upload that starts again has a new ID, which does not make its calls new ones.
    const call = JSON.stringify(queries).replace(/[0-9a-f]{8}-[0-9a-f-]{27}/g, "");
    if (seen.has(call)) return run();
    seen.add(call);
    if (when === "after") await run();
    throw new Error(message);
  };
}

test.each(["before", "after"])("an error %s a call takes effect does not show", async (when) => {
  const key = await api.createKey(["ingest", "read"]);
  const flaky = apiWith({ key, watch: failingOnce(when) });
  await flaky.send([span({ attributes: chat(5, 1) })]);
  await flaky.send([span({ id: 2, parent: 1 })]);
  await flaky.start({ tags: { stated: "yes" } });
  await flaky.assess({ feedback: { value: true } });
  await flaky.tag("edited", "yes");

  const { trace_info, spans } = await flaky.trace();
  expect(trace_info.tags).toMatchObject({ stated: "yes", edited: "yes" });
  expect([spans.length, usageOf(trace_info).total_tokens]).toEqual([2, 6]);
  expect([await count("assessments"), await count("contents")]).toEqual([1, 2]);
  expect(await flaky.find("")).toEqual([1]);
  await flaky.ok("GET", `${EXPERIMENTS}/get?experiment_id=0`);

  const point = { run_id: await api.createRun(), key: "loss", value: 1, timestamp: 1 };
  await flaky.ok("POST", `${RUNS}/log-metric`, point);
  expect(await rows("SELECT point_count FROM runs")).toEqual([{ point_count: 1 }]);
});

test.each([0, 1, 2])(
  "a write in parts is whole after the answer to call %i is lost",
  async (lost) => {
    const body = encodeRequest(request([span({ attributes: { image: noise(2 * 2 ** 20) } })]));
    // This brings the isolate's rules up to date, so that the calls below are those of the write.
    await api.send([span({ trace: 2 })]);
    let calls = 0;
    async function watch(_queries, run) {
      const results = await run();
      if (calls++ === lost) throw new Error(LOST);
      return results;
    }
    expect((await apiWith({ watch }).post(body, PROTOBUF)).status).toBe(200);
    expect((await api.otlpBytes()).equals(body)).toBe(true);
  },
);

test.each([
  "D1_ERROR: D1 DB reset because its code was updated.",
  "D1_ERROR: Internal error in D1 DB storage caused object to be reset.",
  "D1_ERROR: Cannot resolve D1 DB due to transient issue on remote node.",
  "Network connection lost.",
])("'%s' is retried", async (message) => {
  await apiWith({ watch: failingOnce("before", message) }).send([span()]);
  expect(await count("spans")).toBe(1);
});

test("an overloaded database is not asked again", async () => {
  const watch = failingOnce("before", "D1_ERROR: D1 DB is overloaded. Too many requests queued.");
  const response = await apiWith({ watch }).post(encodeRequest(request([span()])), PROTOBUF);
  expect([response.status, await count("spans")]).toEqual([503, 0]);
});

test("a write that is not safe to repeat gets 503, and not a wrong refusal", async () => {
  const flaky = apiWith({ watch: failingOnce("after") });
  const { status } = await flaky.call("POST", `${EXPERIMENTS}/create`, { name: "once" });
  expect([status, await count("experiments")]).toEqual([503, 2]);
});
