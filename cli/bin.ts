#!/usr/bin/env node
// The installed command. scripts/build.ts puts it in dist/, beside the Worker and the viewer.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "./run.ts";

await run(process.argv.slice(2), {
  isCheckout: false,
  load: async () => ({
    script: await readFile(join(import.meta.dirname, "worker.js"), "utf8"),
    pagesDir: join(import.meta.dirname, "pages"),
  }),
});
