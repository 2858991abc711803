import { readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch, scratchFolder } from "../support/launch.ts";
import { noise, span } from "../support/spans.ts";

test("a pack whose local file is cut short is named, and the rest is served", async () => {
  const dataDir = scratchFolder();
  const { api } = await launch(dataDir);
  const needle = (trace) => span({ trace, attributes: { text: `needle ${noise(5000 + trace)}` } });
  await api.send([1, 2, 3].map(needle));
  await api.archiveNow();
  await api.send([needle(4)]);
  const [pack] = readdirSync(join(dataDir, "archive"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).subarray(0, 2).toString("hex") === "1f8b");
  truncateSync(pack, 1000);

  await api.runPass();
  expect((await api.status()).warnings).toEqual([expect.stringMatching(/\.otlp is damaged/)]);
  const { traces, unreadable } = await api.search({ filter: "text LIKE '%needle%'" });
  expect([traces.length, unreadable.length]).toEqual([1, 3]);
});
