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
  shopRule: string;
  /** A call without a result fails. */
  calls: { name: string; arguments: object; result?: object; ms: number }[];
  answer: string;
  feedback: object[];
}

const INSTRUCTIONS = "You help a bookshop's customers. Look an order up before you speak of it.";
const JUDGE = { name: "grounded", source_type: "LLM_JUDGE", source_id: "demo-judge" };

const TURNS: Turn[] = [
  {
    question: "Where is order 1042?",
    shopRule: "Parcels leave within two working days, and are tracked from then on.",
    calls: [
      {
        name: "find_order",
        arguments: { order: 1042 },
        result: { status: "shipped", parcel: "PX-7731", books: ["Middlemarch", "Kindred"] },
        ms: 180,
      },
      {
        name: "track_parcel",
        arguments: { parcel: "PX-7731" },
        result: { last_seen: "Leeds depot", arrives: "Thursday" },
        ms: 420,
      },
    ],
    answer:
      "Order 1042 has shipped, and should arrive on **Thursday**.\n\n" +
      "| Parcel | Books | Last seen |\n|---|---|---|\n" +
      "| `PX-7731` | *Middlemarch*, *Kindred* | Leeds depot |",
    feedback: [{ name: "helpful", value: true }],
  },
  {
    question: "Can I still change its address?",
    shopRule: "A parcel can be redirected until the day before delivery.",
    calls: [
      {
        name: "list_addresses",
        arguments: { customer: "customer-17" },
        result: { addresses: ["home", "office"] },
        ms: 140,
      },
    ],
    answer: "Yes, until **Wednesday**. It can go to:\n\n1. your office\n2. any pickup point",
    feedback: [{ ...JUDGE, value: 0.6, rationale: "No source mentions pickup points." }],
  },
  {
    question: "Then send it to my office.",
    shopRule: "A redirection holds only once the carrier has confirmed it.",
    calls: [
      { name: "find_order", arguments: { order: 1042 }, result: { parcel: "PX-7731" }, ms: 160 },
      { name: "redirect_parcel", arguments: { parcel: "PX-7731", address: "office" }, ms: 1500 },
    ],
    answer:
      "The carrier did not answer, so the address is **unchanged**. You can:\n\n" +
      "- ask me again in a few minutes\n- call the carrier, and quote `PX-7731`",
    feedback: [
      { name: "helpful", value: false, rationale: "It should have tried again by itself." },
      { ...JUDGE, value: 1, rationale: "It reports the failure, and claims nothing more." },
    ],
  },
];

const { url } = parseArgs({
  options: { url: { type: "string", default: "http://127.0.0.1:4318" } },
}).values;
const key = process.env.SPANLOFT_ADMIN_KEY?.trim();
const headers: Record<string, string> = key ? { authorization: `Bearer ${key}` } : {};

const provider = new TracerProvider({
  resource: resourceFromAttributes({ "service.name": "spanloft-demo", environment: "demo" }),
  spanProcessors: [
    new BatchSpanProcessor({
      exporter: new OTLPTraceExporter({ url: `${url}/v1/traces`, headers }),
    }),
  ],
});
const tracer = provider.getTracer("spanloft-demo");

function message(role: string, ...parts: object[]): object {
  return { role, parts };
}

/** No model is called, so the counts are made up from the length of the text. */
function tokensIn(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / 4);
}

function recordTurn(turn: Turn, session: string, startMs: number): string {
  let clockMs = startMs;
  /** Records a span around `work`, which moves the clock and may record children. */
  const record = (
    parent: Span | undefined,
    name: string,
    attributes: Attributes,
    work: (span: Span) => void,
  ): Span => {
    const context = parent ? trace.setSpan(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
    const named = { "gen_ai.operation.name": name.split(" ")[0], ...attributes };
    const span = tracer.startSpan(name, { startTime: clockMs, attributes: named }, context);
    work(span);
    span.end(clockMs);
    return span;
  };
  const takes = (ms: number) => (): void => {
    clockMs += ms;
  };
  const history = [message("user", { type: "text", content: turn.question })];
  const answered = message("assistant", { type: "text", content: turn.answer });

  const retrieve = (agent: Span): void => {
    const attributes = {
      "gen_ai.retrieval.query.text": turn.question,
      "gen_ai.retrieval.documents": JSON.stringify([{ content: turn.shopRule, score: 0.87 }]),
    };
    record(agent, "retrieval policies", attributes, (retrieval) => {
      const embedding = {
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "text-embedding-3-small",
        "gen_ai.usage.input_tokens": tokensIn(turn.question),
      };
      record(retrieval, "embeddings question", embedding, takes(190));
      clockMs += 70;
    });
  };
  const chat = (agent: Span, model: string, output: object): void => {
    const attributes = {
      "gen_ai.provider.name": "openai",
      "gen_ai.request.model": model,
      "gen_ai.system_instructions": JSON.stringify([
        { type: "text", content: `${INSTRUCTIONS}\n\n> ${turn.shopRule}` },
      ]),
      "gen_ai.input.messages": JSON.stringify(history),
      "gen_ai.output.messages": JSON.stringify([output]),
      "gen_ai.usage.input_tokens": 400 + tokensIn(history),
      "gen_ai.usage.output_tokens": tokensIn(output),
    };
    record(agent, `chat ${model}`, attributes, takes(300 + 12 * tokensIn(output)));
    history.push(output);
  };
  const runTool = (agent: Span, { name, result, ms, ...call }: Turn["calls"][number]): object => {
    const attributes = {
      "gen_ai.tool.name": name,
      "gen_ai.tool.call.arguments": JSON.stringify(call.arguments),
      "gen_ai.tool.call.result": JSON.stringify(result),
    };
    record(agent, `execute_tool ${name}`, attributes, (span) => {
      clockMs += ms;
      if (result !== undefined) return;
      const failure = { name: "TimeoutError", message: "The carrier timed out." };
      span.recordException(failure, clockMs);
      span.setStatus({ code: SpanStatusCode.ERROR, message: failure.message });
    });
    return { type: "tool_call_response", name, response: result ?? "The carrier timed out." };
  };

  const attributes = {
    "gen_ai.conversation.id": session,
    "user.id": "customer-17",
    "gen_ai.input.messages": JSON.stringify(history),
    "gen_ai.output.messages": JSON.stringify([answered]),
  };
  const root = record(undefined, "invoke_agent support", attributes, (agent) => {
    retrieve(agent);
    for (const call of turn.calls) {
      const part = { type: "tool_call", name: call.name, arguments: call.arguments };
      chat(agent, "gpt-4o-mini", message("assistant", part));
      history.push(message("tool", runTool(agent, call)));
    }
    chat(agent, "gpt-4o", answered);
  });
  return `tr-${root.spanContext().traceId}`;
}

async function callApi(path: string, body?: object): Promise<unknown> {
  const method = body ? "POST" : "GET";
  const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function describe(traceId: string): Promise<string> {
  const { trace_info: info } = ((await callApi(`/api/3.0/mlflow/traces/${traceId}`)) as StoredInfo)
    .trace;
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
    recordTurn(turn, session, Date.now() - (3 - index) * 20_000),
  );
  await provider.forceFlush();
  const feedback = TURNS.flatMap((turn, index) =>
    turn.feedback.map((each) => ({ trace_id: ids[index], source_id: "demo", ...each })),
  );
  await callApi("/api/v1/feedback", feedback);
  console.log(
    `Stored ${ids.length} traces:\n\n${(await Promise.all(ids.map(describe))).join("\n")}`,
  );
  console.log(`\nOpen one in a browser:\n\n  ${url}/traces/${ids.at(-1)}`);
} catch (error) {
  console.error(
    `The demo failed: ${error}\nIs Spanloft running at ${url}? Start it with: npm start`,
  );
  process.exitCode = 1;
}
