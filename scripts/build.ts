// Writes what the package ships to dist/: the command, the Worker and the viewer.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { bundle, ROOT, workerConfig } from "../cli/project.ts";
import { buildPages } from "../web/build.ts";

const DIST = join(ROOT, "dist");

rmSync(DIST, { recursive: true, force: true });
await build({
  entryPoints: { spanloft: join(ROOT, "cli/bin.ts") },
  // The command goes directly in dist/, because cli/project.ts expects the root one folder above
  // it.
  outdir: DIST,
  bundle: true,
  splitting: true,
  packages: "external",
  platform: "node",
  format: "esm",
  target: "node20",
});
writeFileSync(join(DIST, "worker.js"), await bundle());
await buildPages(join(ROOT, workerConfig.assets.directory));
