// The command in a checkout, which `npm start` runs. It always builds the current source.
import { join } from "node:path";
import { run } from "./run.ts";

await run(process.argv.slice(2), {
  isCheckout: true,
  async load(workDir) {
    const { bundle } = await import("./project.ts");
    const { buildPages } = await import("../web/build.ts");
    const pagesDir = join(workDir, ".viewer-build");
    const [script] = await Promise.all([bundle(), buildPages(pagesDir)]);
    return { script, pagesDir };
  },
});
