// What real instrumentation exported against a stub model. `npm run record` makes the files again.
import { describe, expect, test } from "vitest";
import { translationIn } from "../support/samples.ts";
import { costOf, plainAttributes, usageOf } from "../support/spans.ts";
import { api, emptyStorage } from "./harness.ts";

const files = import.meta.glob("../fixtures/recordings/*.json", { eager: true, import: "default" });

const twoCalls = (root, call) => `${root}(${call}* ${call}*)`;

/** A star marks the spans that count. `blind` senders do not report the cache, so cost more. */
const EXPECTED = {
  vercel: {
    tree: "LLM(LLM* TOOL(EMBEDDING(EMBEDDING*) LLM(LLM*)) LLM*)",
    session: "session-1",
    preview: true,
  },
  openinference: { tree: twoCalls("-", "LLM") },
  openllmetry: { tree: twoCalls("-", "CHAT_MODEL"), blind: true },
  "openllmetry-flattened": { tree: twoCalls("-", "LLM"), blind: true },
  langfuse: { tree: twoCalls("AGENT", "LLM"), session: "session-1", name: "sums", preview: true },
  "pydantic-ai": { tree: "AGENT(CHAT_MODEL* TOOL(AGENT(CHAT_MODEL*)) CHAT_MODEL*)", preview: true },
  "openai-v2": { tree: twoCalls("-", "CHAT_MODEL"), blind: true },
  "anthropic-sdk": { tree: "-(CHAT_MODEL*)", hasContent: false },
  "autolog-openai": { tree: twoCalls("AGENT", "CHAT_MODEL") },
  "autolog-anthropic": { tree: "AGENT(CHAT_MODEL*)" },
  "autolog-litellm": { tree: twoCalls("AGENT", "LLM") },
  "autolog-litellm-openai": { tree: "AGENT(LLM CHAT_MODEL* LLM CHAT_MODEL*)" },
  "autolog-pydantic-ai": { tree: "AGENT(AGENT(LLM* TOOL(AGENT(LLM*)) LLM*))" },
  "autolog-pydantic-ai-openai": {
    tree: "AGENT(AGENT(LLM(CHAT_MODEL*) TOOL(AGENT(LLM(CHAT_MODEL*))) LLM(CHAT_MODEL*)))",
  },
};

async function replay(requests) {
  await emptyStorage();
  for (const otlp of requests) await api.sendRequest(otlp);
  const { traces } = await api.search();
  expect(traces).toHaveLength(1);
  const id = traces[0].trace_id.slice(3);
  const { trace_info, spans } = await api.trace(id);
  const breakdown = await api.ok("GET", `/api/v1/traces/${id}/usage`);
  const counted = breakdown.models.flatMap(({ span_ids }) => span_ids);
  return {
    info: trace_info,
    breakdown,
    spans: spans.map((span) => ({
      ...span,
      ...translationIn(plainAttributes(span.attributes)),
      counted: counted.includes(Buffer.from(span.span_id, "base64").toString("hex")),
    })),
  };
}

function draw(spans, parent = undefined) {
  const drawOne = (span) => {
    const below = draw(spans, span.span_id);
    return `${span.type ?? "-"}${span.counted ? "*" : ""}${below && `(${below})`}`;
  };
  return spans
    .filter((span) => span.parent_span_id === parent)
    .map(drawOne)
    .join(" ");
}

describe.each(Object.keys(files).map((path) => path.match(/([\w-]+)\.json/)[1]))("%s", (name) => {
  const { bill, requests } = files[`../fixtures/recordings/${name}.json`];
  const { tree, blind, hasContent = true, preview, session, name: traceName } = EXPECTED[name];

  test("has the right tree, and totals that match the bill in either order", async () => {
    const dollars = blind ? (bill.input * 0.15 + bill.output * 0.6) / 1e6 : bill.dollars;
    for (const order of [requests, requests.toReversed()]) {
      const { info, spans, breakdown } = await replay(order);
      expect(draw(spans)).toBe(tree);
      expect(spans.filter(({ counted }) => counted)).toHaveLength(bill.calls);
      expect(usageOf(info)).toMatchObject({ input_tokens: bill.input, output_tokens: bill.output });
      expect(usageOf(info).cache_read_input_tokens).toBe(blind ? undefined : bill.cacheRead);
      expect(costOf(info).total_cost).toBeCloseTo(dollars, 11);
      expect(costOf(info).input_cost + costOf(info).output_cost).toBeCloseTo(dollars, 11);

      const sum = (figure) => breakdown.models.reduce((total, model) => total + figure(model), 0);
      expect(sum((model) => model.usage.total_tokens)).toBe(usageOf(info).total_tokens);
      expect(sum((model) => model.cost.total_cost)).toBeCloseTo(dollars, 11);
    }
  });

  if (!hasContent) return;
  test("has the conversation", async () => {
    const { info, spans } = await replay(requests);
    const last = spans.findLast(({ counted }) => counted);
    // MLflow's own spans stay as they are, and the order within them is the sender's.
    const inOrder = name.startsWith("autolog")
      ? /(?=.*Be brief\.).*What is 2 \+ 3\?/
      : /Be brief\..*What is 2 \+ 3\?.*"(5|It is 5\.)"|Be brief\..*What is 2 \+ 3\?.*:5\b/;
    expect(JSON.stringify(last.inputs)).toMatch(inOrder);
    expect(JSON.stringify(last.outputs)).toContain("It is 5.");
    expect(info.tags["mlflow.traceName"]).toBe(traceName ?? spans[0].name);
    if (session) expect(info.trace_metadata["mlflow.trace.session"]).toBe(session);
    if (preview)
      expect([info.request_preview, info.response_preview]).toEqual(["What is 2 + 3?", "It is 5."]);
  });
});
