// Sends the same requests to a real MLflow and to Spanloft, and compares the `mlflow.*` attributes.
import { readdirSync, readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { launch } from "../support/launch.ts";
import { SAMPLES } from "../support/samples.ts";
import { plainAttributes, request, span } from "../support/spans.ts";
import { launchMlflow } from "./mlflow.ts";

const RECORDINGS = "test/fixtures/recordings";

const CASES = [
  ...SAMPLES.map(({ name, attributes, events }, index) => ({
    name,
    requests: [request([span({ trace: index + 1, attributes, events })])],
  })),
  ...readdirSync(RECORDINGS).map((file) => ({
    name: file.replace(".json", ""),
    requests: JSON.parse(readFileSync(`${RECORDINGS}/${file}`, "utf8")).requests,
  })),
];

const usageAndCost = (...names) =>
  names.flatMap((name) => [`${name}: tokenUsage`, `${name}: cost`]);

/** Where the two give different values, under the row of the docs that says why. */
const DELIBERATE = {
  "System instructions": [
    "GenAI call: spanInputs",
    "pydantic-ai: spanInputs",
    "Gemini CLI system prompt: spanInputs",
  ],
  "Whole conversations": [
    "Traceloop call: spanInputs",
    "openllmetry-flattened: spanInputs",
    "openllmetry-flattened: spanOutputs",
  ],
  "Usage from every key": [
    ...usageAndCost("Google ADK call", "vercel", "anthropic-sdk"),
    "VoltAgent call: tokenUsage",
    "openinference: tokenUsage",
    "pydantic-ai: tokenUsage",
  ],
  "Counts made whole": [
    ...usageAndCost("GenAI cache outside the input"),
    "GenAI embeddings: tokenUsage",
  ],
  "The sender's cost": [
    "Laminar call: cost",
    "autolog-litellm: cost",
    "autolog-litellm-openai: cost",
  ],
  "Text stays text": ["Vercel AI call: spanOutputs"],
  "A tool's `model` argument": ["GenAI tool: model"],
  "Guessed types": ["Laminar step: spanType", "LiveKit node with tools: spanType"],
};

async function translate(api, requests) {
  for (const otlp of requests) await api.sendRequest(otlp, { "x-mlflow-experiment-id": "0" });
  const { spans } = await api.trace(requests[0].resourceSpans[0].scopeSpans[0].spans[0].traceId);
  return new Map(spans.map((each) => [each.span_id, plainAttributes(each.attributes)]));
}

/** Costs are doubles, summed in another order. */
function comparable(key, value) {
  if (key !== "mlflow.llm.cost" || value === undefined) return value;
  return Object.fromEntries(Object.entries(value).map(([name, cost]) => [name, cost.toFixed(11)]));
}

function differencesOf(ours, theirs) {
  const keys = new Set([...Object.keys(ours), ...Object.keys(theirs)]);
  return [...keys].filter(
    (key) =>
      key.startsWith("mlflow.") &&
      // What MLflow leaves empty and Spanloft fills is checked by test/worker.
      key in theirs &&
      !isDeepStrictEqual(comparable(key, ours[key]), comparable(key, theirs[key])),
  );
}

test("every difference from MLflow is deliberate, and in the docs", async () => {
  const [mlflow, { api: spanloft }] = await Promise.all([launchMlflow(), launch()]);
  const found = new Set();
  for (const { name, requests } of CASES) {
    const theirSpans = await translate(mlflow, requests);
    const ourSpans = await translate(spanloft, requests);
    expect([...ourSpans.keys()].sort()).toEqual([...theirSpans.keys()].sort());
    for (const [id, ours] of ourSpans) {
      for (const key of differencesOf(ours, theirSpans.get(id)))
        found.add(`${name}: ${key.split(".").at(-1)}`);
    }
  }
  expect([...found].sort()).toEqual([...new Set(Object.values(DELIBERATE).flat())].sort());

  const docs = readFileSync("docs/translation.md", "utf8");
  expect(Object.keys(DELIBERATE).filter((reason) => !docs.includes(`| ${reason} |`))).toEqual([]);
});
