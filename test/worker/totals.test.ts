import { expect, test } from "vitest";
import { chat, costOf, span, usageOf } from "../support/spans.ts";
import { api, apiWith, emptyStorage, rows } from "./harness.ts";

const agent = (input, output) => ({
  ...chat(input, output, null),
  "gen_ai.operation.name": "invoke_agent",
});
const tool = { "gen_ai.operation.name": "execute_tool" };
const plain = {};

/** Flattens `[attributes, ...children]` into spans. */
function tree([attributes, ...children], spans = [], parent = undefined) {
  const id = spans.push(undefined);
  spans[id - 1] = span({ id, parent, attributes });
  for (const child of children) tree(child, spans, id);
  return spans;
}

test.each([
  [
    "an agent repeats its calls",
    [agent(330, 33), [chat(110, 11)], [plain, [chat(220, 22)]]],
    330,
    33,
  ],
  [
    "an agent repeats only its last call",
    [agent(700, 9), [chat(500, 30)], [chat(700, 9)]],
    1200,
    39,
  ],
  [
    "a delegate reports a running total",
    [agent(250, 0), [chat(100, 0)], [chat(100, 0)], [tool, [agent(150, 0), [chat(50, 0)]]]],
    250,
    0,
    "100",
  ],
  ["a model call holds a tool that calls a model", [chat(1000, 0), [tool, [chat(10, 0)]]], 1010, 0],
  [
    "two instrumentations record each call",
    [plain, [chat(12, 4), [chat(12, 4)]], [chat(12, 4), [chat(12, 4)]]],
    24,
    8,
  ],
  ["a descendant reports zero", [chat(40, 2), [chat(0, 0)]], 40, 2],
  ["an agent reports more than its calls", [agent(500, 0), [chat(300, 0)]], 300, 0, "200"],
  [
    "only an ancestor names the model",
    [{ "gen_ai.request.model": "gpt-4o-mini" }, [plain, [chat(70, 7, null)]]],
    70,
    7,
  ],
])("each call counts once when %s", async (_name, shape, input, output, unattributed) => {
  const spans = tree(shape);
  const oneByOne = spans.map((each) => [each]);
  for (const requests of [[spans], oneByOne, oneByOne.toReversed()]) {
    await emptyStorage();
    for (const some of requests) await api.send(some);
    const info = await api.info();
    expect(usageOf(info)).toEqual({
      input_tokens: input,
      output_tokens: output,
      total_tokens: input + output,
    });
    expect(costOf(info).total_cost).toBeCloseTo((input * 0.15 + output * 0.6) / 1e6, 12);
    expect(info.trace_metadata["spanloft.unattributedTokens"]).toBe(unattributed);
  }
});

test("a span that is its own parent still counts", async () => {
  await api.send([span({ parent: 1, attributes: chat(5, 5) })]);
  expect(usageOf(await api.info()).total_tokens).toBe(10);
});

test("a trace without its root is readable and incomplete, until the root corrects it", async () => {
  await api.send([span({ id: 2, parent: 1, start: 5, endTimeUnixNano: "0" })]);
  expect(await api.info()).toMatchObject({
    state: "IN_PROGRESS",
    execution_duration: "0.000s",
    tags: { "mlflow.traceName": "span 2" },
    trace_metadata: { "spanloft.incomplete": "true" },
  });
  await api.send([span({ start: 0, end: 1500 })]);
  const info = await api.info();
  expect(info).toMatchObject({
    state: "OK",
    request_time: "2026-02-01T00:00:00.000Z",
    execution_duration: "1.500s",
    tags: { "mlflow.traceName": "span 1" },
  });
  expect(info.trace_metadata).not.toHaveProperty(["spanloft.incomplete"]);
});

test("only the root's status decides the state, and a missing parent marks the trace", async () => {
  const error = { status: { code: 2 } };
  await api.send([span(), span({ id: 3, parent: 2, ...error }), span({ trace: 2, ...error })]);
  expect(await api.info(1)).toMatchObject({
    state: "OK",
    trace_metadata: { "spanloft.incomplete": "true" },
  });
  expect((await api.info(2)).state).toBe("ERROR");
});

test("a span without times does not stretch its trace back to 1970", async () => {
  await api.send([span({ id: 2, parent: 1, startTimeUnixNano: "0", endTimeUnixNano: "0" })]);
  await api.send([span()]);
  expect((await api.info()).execution_duration).toBe("0.010s");
});

test("a large trace's stale totals are made right by search", async () => {
  const calls = (from) =>
    Array.from({ length: 300 }, (_, index) =>
      span({ id: from + index, parent: 1, attributes: chat(1, 0) }),
    );
  await api.send(calls(1000));
  await api.send(calls(2000));
  expect(await rows("SELECT total_tokens FROM traces")).toEqual([{ total_tokens: 300 }]);
  expect(usageOf((await api.search()).traces[0]).total_tokens).toBe(600);
  expect(await rows("SELECT total_tokens FROM traces")).toEqual([{ total_tokens: 600 }]);
});

test("slow totals do not overwrite those of a later write", async () => {
  const call = (id) => [span({ id, parent: 1, attributes: chat(id, 0) })];
  await api.send(call(100));
  async function watch(_queries, run, operation) {
    if (operation === "totals.save") await api.send(call(3));
    return run();
  }
  await apiWith({ watch }).send(call(20));
  expect(usageOf(await api.info()).total_tokens).toBe(123);
});
