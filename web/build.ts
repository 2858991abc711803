import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const WEB = import.meta.dirname;

/** Writes the viewer's static files to `outDir`, in place of what was there. */
export async function buildPages(outDir: string): Promise<void> {
  rmSync(outDir, { recursive: true, force: true });
  await build({
    entryPoints: [join(WEB, "src/main.tsx"), join(WEB, "src/styles/main.css")],
    entryNames: "[name]",
    outdir: join(outDir, "assets"),
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
  });
  copyFileSync(join(WEB, "index.html"), join(outDir, "index.html"));
}
