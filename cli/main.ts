import { SERVE_USAGE, serve } from "./serve.ts";

const [command, ...args] = process.argv.slice(2);

if (command !== "serve" || args.includes("--help")) {
  console.log(SERVE_USAGE);
  process.exitCode = command === "serve" ? 0 : 2;
} else {
  await serve(args).catch((error: Error) => {
    console.error(`Spanloft cannot run: ${error.message}`);
    process.exit(1);
  });
}
