// Runs real instrumentation against a stub model on loopback, and saves what it exports.
// Usage: npm run record [-- name ...]
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { ROOT } from "../../cli/project.ts";
import { decodeRequest } from "../support/proto.ts";
import { stubModel } from "./stub-model.ts";

const here = import.meta.dirname;
const python = join(ROOT, ".tools/recorders/bin/python");
const autolog = (name) => [python, "python/mlflow_autolog.py", name];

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

async function record([command, ...args]) {
  const { bill, routes } = stubModel();
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    const route = routes[request.url.split("?")[0]];
    if (request.url.endsWith("/v1/traces")) requests.push(decodeRequest(body));
    else if (!route) response.statusCode = 404;
    const answer = route?.(JSON.parse(body));
    if (answer)
      response.setHeader(
        "content-type",
        typeof answer === "string" ? "text/event-stream" : "application/json",
      );
    response.end(typeof answer === "object" ? JSON.stringify(answer) : answer);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  // Nothing else is inherited, so no real key or endpoint can be picked up.
  const env = {
    PATH: process.env.PATH,
    STUB_URL: url,
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: "stub",
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "stub",
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${url}/v1/traces`,
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/protobuf",
    OTEL_SERVICE_NAME: "recorder",
    MLFLOW_TRACKING_URI: url,
    MLFLOW_DISABLE_TELEMETRY: "true",
    DO_NOT_TRACK: "true",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    PYTHONDONTWRITEBYTECODE: "1",
  };
  try {
    await promisify(execFile)(command, args, { cwd: here, env });
  } finally {
    server.close();
  }
  return { bill, requests };
}

const install = (command, ...args) => execFileSync(command, args, { cwd: here, stdio: "inherit" });
install("npm", "ci");
install("python3", "-m", "venv", join(python, "../.."));
install(python, "-m", "pip", "install", "--quiet", "--requirement", "requirements.txt");

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(RECORDERS);
for (const name of names) {
  const recording = await record(RECORDERS[name]);
  const text = JSON.stringify(recording).replaceAll(ROOT, ".");
  writeFileSync(join(here, `../fixtures/recordings/${name}.json`), `${text}\n`);
  console.log(`${name}: ${recording.bill.calls} model calls, ${text.length} bytes`);
}
