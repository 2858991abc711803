// Sends a few agent traces through the OpenTelemetry JavaScript SDK, and lists what was stored.
import { parseArgs } from "node:util";
import {
  type Attributes,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";

interface Turn {
  question: string;
  tool: string;
  toolArguments: object;
  /** Left out for a tool that fails. */
  toolResult?: object;
  answer: string;
}

const TURNS: Turn[] = [
  {
    question: "Where is order 1042?",
    tool: "find_order",
    toolArguments: { order: 1042 },
    toolResult: { status: "shipped", arrives: "Thursday" },
    answer: "Order 1042 has shipped and should arrive on Thursday.",
  },
  {
    question: "Can I still change its address?",
    tool: "search_policies",
    toolArguments: { query: "change address after shipping" },
    toolResult: { policy: "A parcel can be redirected until the day before delivery." },
    answer: "Yes, you can redirect it until Wednesday.",
  },
  {
    question: "Then send it to my office.",
    tool: "redirect_parcel",
    toolArguments: { order: 1042, address: "office" },
    answer: "The carrier did not answer, so the address is unchanged. Please try again later.",
  },
];

const { url } = parseArgs({
  options: { url: { type: "string", default: "http://127.0.0.1:4318" } },
}).values;
const key = process.env.SPANLOFT_ADMIN_KEY?.trim();
const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};

const provider = new TracerProvider({
  resource: resourceFromAttributes({ "service.name": "spanloft-demo" }),
  spanProcessors: [
    new BatchSpanProcessor({
      exporter: new OTLPTraceExporter({ url: `${url}/v1/traces`, headers }),
    }),
  ],
});
const tracer = provider.getTracer("spanloft-demo");

function message(role: string, part: object): object {
  return { role, parts: [part] };
}

function recordTurn(turn: Turn, session: string, startMs: number): string {
  let clockMs = startMs;
  const asked = message("user", { type: "text", content: turn.question });
  const called = message("assistant", {
    type: "tool_call",
    name: turn.tool,
    arguments: turn.toolArguments,
  });
  const result = message("tool", {
    type: "tool_call_response",
    response: turn.toolResult ?? "timed out",
  });
  const answered = message("assistant", { type: "text", content: turn.answer });

  const agent = tracer.startSpan("invoke_agent support", {
    startTime: clockMs,
    attributes: {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.conversation.id": session,
      "gen_ai.input.messages": JSON.stringify([asked]),
      "gen_ai.output.messages": JSON.stringify([answered]),
    },
  });
  const step = (name: string, ms: number, attributes: Attributes, fails = false): void => {
    const parent = trace.setSpan(ROOT_CONTEXT, agent);
    const span: Span = tracer.startSpan(name, { startTime: clockMs, attributes }, parent);
    if (fails) span.setStatus({ code: SpanStatusCode.ERROR, message: "The carrier timed out." });
    clockMs += ms;
    span.end(clockMs);
  };
  const chat = (input: object[], output: object): void =>
    step("chat gpt-4o-mini", 700, {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": "gpt-4o-mini",
      "gen_ai.input.messages": JSON.stringify(input),
      "gen_ai.output.messages": JSON.stringify([output]),
      // No model is called, so the counts are made up from the length of the text.
      "gen_ai.usage.input_tokens": 400 + Math.ceil(JSON.stringify(input).length / 4),
      "gen_ai.usage.output_tokens": Math.ceil(JSON.stringify(output).length / 4),
    });

  chat([asked], called);
  const toolAttributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": turn.tool,
    "gen_ai.tool.call.arguments": JSON.stringify(turn.toolArguments),
    "gen_ai.tool.call.result": JSON.stringify(turn.toolResult),
  };
  step(`execute_tool ${turn.tool}`, 250, toolAttributes, turn.toolResult === undefined);
  chat([asked, called, result], answered);
  agent.end(clockMs);
  return `tr-${agent.spanContext().traceId}`;
}

async function describe(traceId: string): Promise<string> {
  const response = await fetch(`${url}/api/3.0/mlflow/traces/${traceId}`, { headers });
  if (!response.ok) throw new Error(await response.text());
  const { trace_info: info } = ((await response.json()) as StoredInfo).trace;
  const usage = JSON.parse(info.trace_metadata["mlflow.trace.tokenUsage"] ?? "{}");
  const cost = JSON.parse(info.trace_metadata["mlflow.trace.cost"] ?? "{}");
  return `${traceId}  ${usage.total_tokens} tokens  $${cost.total_cost.toFixed(6)}  ${info.request_preview}`;
}

interface StoredInfo {
  trace: { trace_info: { request_preview: string; trace_metadata: Record<string, string> } };
}

try {
  const session = `demo-${Date.now()}`;
  const ids = TURNS.map((turn, index) =>
    recordTurn(turn, session, Date.now() - (3 - index) * 5000),
  );
  await provider.forceFlush();
  console.log(
    `Stored ${ids.length} traces:\n\n${(await Promise.all(ids.map(describe))).join("\n")}`,
  );
  const keyOption = key ? ' -H "Authorization: Bearer $SPANLOFT_ADMIN_KEY"' : "";
  console.log(
    `\nRead one:\n\n  curl${keyOption} '${url}/api/3.0/mlflow/traces/get?trace_id=${ids[0]}'`,
  );
} catch (error) {
  console.error(
    `The demo failed: ${error}\nIs Spanloft running at ${url}? Start it with: npm start`,
  );
  process.exitCode = 1;
}
