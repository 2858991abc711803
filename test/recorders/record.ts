// Runs real instrumentation against a stub model on loopback, and saves what it exports.
// Usage: npm run record [-- name ...]
import { execFile, execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../cli/project.ts";
import { decodeRequest } from "../support/proto.ts";
import { serveStubModel } from "./stub-model.ts";

const here = import.meta.dirname;
const python = join(ROOT, ".tools/recorders/bin/python");
const autolog = (name) => [python, "python/mlflow_autolog.py", name];
const langGraph = (...args) => [python, "python/langgraph_agent.py", ...args];

const RECORDERS = {
  vercel: ["node", "node/vercel.mjs"],
  openinference: ["node", "node/openai.mjs", "@arizeai/openinference-instrumentation-openai"],
  openllmetry: ["node", "node/openai.mjs", "@traceloop/instrumentation-openai"],
  "openllmetry-flattened": ["node", "node/openai.mjs", "traceloop-flattened"],
  langfuse: ["node", "node/langfuse.mjs"],
  "pydantic-ai": [python, "python/pydantic_agents.py"],
  "openai-v2": [python, "python/openai_v2.py"],
  "anthropic-sdk": [python, "python/anthropic_sdk.py"],
  "autolog-openai": autolog("openai"),
  "autolog-anthropic": autolog("anthropic"),
  "autolog-litellm": autolog("litellm"),
  "autolog-pydantic-ai": autolog("pydantic_ai"),
  "autolog-pydantic-ai-openai": autolog("pydantic_ai,openai"),
  "autolog-litellm-openai": autolog("litellm,openai"),
};
for (const instrumentation of ["autolog", "openinference", "langsmith", "langfuse"]) {
  for (const provider of ["openai", "claude"]) {
    // Under these two, Anthropic's client reports each call again, in whatever span is current.
    const hasTwins = provider === "claude" && /openinference|langsmith/.test(instrumentation);
    for (const mode of ["invoke", "stream", ...(hasTwins ? ["nested"] : [])]) {
      const args = [instrumentation, provider, mode];
      RECORDERS[`langgraph/${args.join("-")}`] = langGraph(...args);
    }
  }
}

async function record([command, ...args]) {
  const stub = await serveStubModel();
  const env = {
    ...stub.env,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${stub.url}/v1/traces`,
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/protobuf",
    OTEL_SERVICE_NAME: "recorder",
    MLFLOW_TRACKING_URI: stub.url,
  };
  try {
    await promisify(execFile)(command, args, { cwd: here, env });
  } finally {
    stub.close();
  }
  return { bill: stub.bill, requests: stub.exported.map((body) => decodeRequest(body)) };
}

const install = (command, ...args) => execFileSync(command, args, { cwd: here, stdio: "inherit" });
install("npm", "ci");
install("python3", "-m", "venv", join(python, "../.."));
install(python, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt");

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(RECORDERS);
for (const name of names) {
  const recording = await record(RECORDERS[name]);
  const text = JSON.stringify(recording).replaceAll(ROOT, ".");
  const file = name.startsWith("langgraph/") ? name : `recordings/${name}`;
  writeFileSync(join(here, `../fixtures/${file}.json`), `${text}\n`);
  console.log(`${name}: ${recording.bill.calls} model calls, ${text.length} bytes`);
}
