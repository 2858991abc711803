import { beforeEach, expect, test } from "vitest";
import { TRACES } from "../support/client.ts";
import { span, spanId, traceId } from "../support/spans.ts";
import { api } from "./harness.ts";

const path = (trace = 1) => `${TRACES}/tr-${traceId(trace)}/assessments`;
const pathOf = ({ assessment_id }, trace = 1) => `${path(trace)}/${assessment_id}`;
const judge = (value, overridden) =>
  api.assess({ feedback: { value }, overrides: overridden?.assessment_id });
const update = (stored, update_mask, assessment) =>
  api.call("PATCH", pathOf(stored), { assessment, update_mask });
const validValues = async () =>
  (await api.info()).assessments.filter(({ valid }) => valid).map(({ feedback }) => feedback.value);

beforeEach(() => api.send([span(), span({ trace: 2 })]));

test("feedback on a span comes back from every read", async () => {
  const sent = {
    assessment_name: "relevance",
    span_id: spanId(1),
    source: { source_type: "LLM_JUDGE", source_id: "judge" },
    create_time: "2026-10-31T16:13:01.208Z",
    last_update_time: "2026-10-31T16:13:02.000Z",
    feedback: { value: { score: 0.5, camelCase: [null] }, error: { error_code: "PARTIAL" } },
    rationale: "It's 日本語\u0000.",
    metadata: { camelKey: "b" },
  };
  const stored = await api.assess(sent);
  expect(stored).toEqual({
    ...sent,
    assessment_id: expect.stringMatching(/^a-[0-9a-f]{32}$/),
    trace_id: `tr-${traceId(1)}`,
    valid: true,
  });
  expect((await api.ok("GET", pathOf(stored))).assessment).toEqual(stored);
  expect((await api.trace()).trace_info.assessments).toEqual([stored]);
  expect((await api.search()).traces.map((info) => info.assessments)).toEqual([
    [stored],
    undefined,
  ]);
});

test.each([false, 0, "", "true", null, [1, "a"]])(
  "the feedback value %j is kept",
  async (value) => {
    expect((await judge(value)).feedback).toEqual({ value });
  },
);

test("a time and a source type are read as people write them", async () => {
  const loose = {
    create_time: "2026-10-31 18:13:01.208123+0200",
    source: { source_type: "human" },
  };
  expect(await api.assess({ ...loose, feedback: { value: 1 } })).toMatchObject({
    create_time: "2026-10-31T16:13:01.208Z",
    source: { source_type: "HUMAN" },
  });
});

test("a 64-bit integer stays exact", async () => {
  const body =
    '{"assessment": {"assessment_name": "n", "feedback": {"value": 1152921504606846977}}}';
  expect(await (await api.fetch(path(), { method: "POST", body })).text()).toContain(
    '"value":1152921504606846977',
  );
});

test("an expectation is a scalar, or JSON text for a list or an object", async () => {
  const serialized = (value) => ({
    serialized_value: { serialization_format: "JSON_FORMAT", value },
  });
  const stored = async (expectation) => (await api.assess({ expectation })).expectation;
  expect(await stored({ value: "Paris" })).toEqual({ value: "Paris" });
  expect(await stored({ value: [1] })).toEqual(serialized("[1]"));
  expect(await stored(serialized('{"b": 1.0, "a": NaN}'))).toEqual(
    serialized('{"b": 1.0, "a": NaN}'),
  );
});

test("an update changes only what its mask names, and merges metadata", async () => {
  const stored = await api.assess({
    feedback: { value: 1, error: { error_code: "E" } },
    rationale: "first",
    metadata: { a: "1", b: "1" },
    last_update_time: "2020-01-01T00:00:00Z",
  });
  const fields = {
    assessment_name: "renamed",
    feedback: { value: 2 },
    rationale: "unmasked",
    metadata: { b: "2" },
  };
  const { body } = await update(stored, "assessmentName,feedback,metadata", fields);
  expect(body.assessment).toEqual({
    ...stored,
    assessment_name: "renamed",
    feedback: { value: 2 },
    metadata: { a: "1", b: "2" },
    last_update_time: expect.not.stringMatching(/^2020/),
  });
  expect(
    (await update(stored, "expectation,rationale", { expectation: { value: 3 } })).status,
  ).toBe(400);
  expect((await api.info()).assessments).toEqual([body.assessment]);
});

test("of an assessment overridden twice, only the newest is valid", async () => {
  const first = await judge("a");
  await judge("unrelated");
  await judge("b", first);
  const newest = await judge("c", first);
  expect(await validValues()).toEqual(["unrelated", "c"]);
  expect((await api.ok("GET", pathOf(first))).assessment.valid).toBe(false);
  await api.ok("DELETE", pathOf(newest));
  expect(await validValues()).toEqual(["unrelated", "b"]);
});

test("deleting from the middle of a chain leaves one valid, and deleting its end revives the rest", async () => {
  const a = await judge("a");
  const b = await judge("b", a);
  const c = await judge("c", b);
  await api.ok("DELETE", pathOf(b));
  expect(await validValues()).toEqual(["c"]);
  await api.ok("DELETE", pathOf(c));
  await api.ok("DELETE", pathOf(c));
  expect(await validValues()).toEqual(["a"]);
});

test("a retry with the same ID is safe, and another use of the ID is refused", async () => {
  const assessment = { assessment_name: "n", assessment_id: "mine", feedback: { value: 1 } };
  expect(await api.assess(assessment)).toEqual(await api.assess(assessment));
  const other = await api.call("POST", path(), {
    assessment: { ...assessment, feedback: { value: 2 } },
  });
  expect(other.body.error_code).toBe("RESOURCE_ALREADY_EXISTS");
  expect(await validValues()).toEqual([1]);
});

test("an assessment cannot be reached through another trace", async () => {
  const stored = await judge("a");
  const assessment = { assessment_name: "n", feedback: { value: "b" } };
  const replies = [
    await api.call("GET", pathOf(stored, 2)),
    await api.call("PATCH", pathOf(stored, 2), { assessment, update_mask: "feedback" }),
    await api.call("POST", path(2), {
      assessment: { ...assessment, overrides: stored.assessment_id },
    }),
    await api.call("POST", `${TRACES}/nonsense/assessments`, { assessment }),
  ];
  expect(replies.map(({ body }) => body.error_code)).toEqual(
    Array(4).fill("RESOURCE_DOES_NOT_EXIST"),
  );
  await api.ok("DELETE", pathOf(stored, 2));
  expect(await validValues()).toEqual(["a"]);
});

test.each([
  [{ assessment_name: "" }, /assessment_name/],
  [{ feedback: undefined }, /exactly one/],
  [{ expectation: { value: 1 } }, /exactly one/],
  [{ feedback: undefined, expectation: { value: null } }, /null/],
  [{ source: { source_type: "ROBOT" } }, /source_type/],
  [{ create_time: "2026-10-31T16:13:01" }, /create_time/],
  [{ metadata: { a: 1 } }, /metadata/],
])("%j is refused with the cause", async (fields, message) => {
  const assessment = { assessment_name: "n", feedback: { value: 1 }, ...fields };
  expect(await api.call("POST", path(), { assessment })).toMatchObject({
    status: 400,
    body: { message: expect.stringMatching(message) },
  });
});

test("updates cannot grow an assessment past its limit", async () => {
  const text = "x".repeat(600_000);
  const stored = await api.assess({ feedback: { value: text } });
  expect((await update(stored, "rationale", { rationale: text })).status).toBe(413);
});
