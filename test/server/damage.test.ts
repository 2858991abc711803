import { truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { launch, localPacks, scratchFolder } from "../support/launch.ts";
import { noise, span } from "../support/spans.ts";

test("a pack whose local file is cut short is named, and the rest is served", async () => {
  const dataDir = scratchFolder();
  const { api } = await launch(dataDir);
  const needle = (trace) => span({ trace, attributes: { text: `needle ${noise(5000 + trace)}` } });
  await api.send([1, 2, 3].map(needle));
  await api.archiveNow();
  await api.send([needle(4)]);
  truncateSync(localPacks(dataDir)[0], 1000);

  await api.runPass();
  expect((await api.status()).warnings).toEqual([expect.stringMatching(/\.otlp is damaged/)]);
  const { traces, unreadable } = await api.search({ filter: "text LIKE '%needle%'" });
  expect([traces.length, unreadable.length]).toEqual([1, 3]);
});
