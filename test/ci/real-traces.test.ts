import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../cli/project.ts";
import { JSON_TYPE } from "../support/client.ts";
import { launch, scratchFolder } from "../support/launch.ts";
import { apartFromLocation, costOf, locationOf, span, usageOf } from "../support/spans.ts";

const readShared = (file) => readFileSync(join(ROOT, "../shared/traces", file), "utf8");

// Public recordings, kept outside the project. The figures are from that folder's README.
const FILES = [
  { file: "langchain-rag.json", spans: 18, tokens: [629, 19], state: "OK" },
  { file: "openai-research.json", spans: 8, tokens: [17_952, 7122], state: "OK" },
  { file: "otlp-example.json", spans: 1, tokens: [undefined, undefined], state: "IN_PROGRESS" },
];

test.each([
  ["a request at a time", (text) => [JSON.parse(text)].flat().map((each) => JSON.stringify(each))],
  ["as whole files", (text) => [text]],
])("real traces sent %s read back right, archived and after a restart", async (_name, bodiesOf) => {
  const dataDir = scratchFolder();
  const first = await launch(dataDir);
  const read = async (api, id) => ({
    trace: apartFromLocation(await api.trace(id)),
    otlp: await api.otlp(id),
  });
  const before = new Map();
  for (const { file, ...expected } of FILES) {
    const experiment = await first.api.createExperiment(file);
    for (const body of bodiesOf(readShared(file))) {
      const response = await first.api.post(body, {
        ...JSON_TYPE,
        "x-mlflow-experiment-id": experiment,
      });
      expect([response.status, await response.json()]).toEqual([200, {}]);
    }
    const { traces } = await first.api.search({}, [experiment]);
    expect(traces).toHaveLength(1);
    const id = traces[0].trace_id.slice(3);
    before.set(id, await read(first.api, id));
    const { trace_info, spans } = before.get(id).trace;
    const usage = usageOf(trace_info);
    expect({
      spans: spans.length,
      tokens: [usage?.input_tokens, usage?.output_tokens],
      state: trace_info.state,
    }).toEqual(expected);
    expect(costOf(trace_info)?.total_cost > 0).toBe(usage !== null);

    expect((await first.api.archiveNow(experiment)).spans).toBe(expected.spans);
    expect(await read(first.api, id)).toEqual(before.get(id));
  }

  await first.stop();
  const { api } = await launch(dataDir);
  for (const [id, expected] of before) {
    expect([locationOf(await api.info(id)), await read(api, id)]).toEqual([
      "ARCHIVE_REPO",
      expected,
    ]);
  }
});

test("each model call of Vercel AI SDK 6 counts once", async () => {
  const { api } = await launch();
  // The file has each call's span and then its parent's, without the links between them.
  const recorded = JSON.parse(readShared("vercel-ai-6-spans.json"));
  await api.send(
    recorded.map(({ name, attributes }, index) => {
      const place = index % 2 === 0 ? { id: 2, parent: 1 } : { id: 1 };
      return span({ trace: Math.floor(index / 2) + 1, name, attributes, ...place });
    }),
  );
  const infos = await Promise.all([1, 2, 3, 4, 5].map((trace) => api.info(trace)));
  expect(infos.map((info) => usageOf(info).total_tokens)).toEqual([34, 59, 219, 127, 10]);
  expect(infos.map((info) => costOf(info).total_cost)).toEqual([
    141e-7, 129e-7, 10305e-8, 6945e-8, 2e-7,
  ]);
});
