import { proseWriter, seededRandom } from "./prose.ts";

export interface Workload {
  name: string;
  /** Requests in each timed round. */
  requests: number;
  /** How many tools the agent calls after each model call. The last model call answers. */
  toolCalls: number[];
  tracesPerRequest: number;
}

export const AGENT: Workload = {
  name: "8-span agent traces",
  requests: 40,
  toolCalls: [2, 2, 0],
  tracesPerRequest: 64,
};

/** The history outgrows gzip's window. */
export const LONG_CHAT: Workload = {
  name: "64-span chats",
  requests: 6,
  toolCalls: [...Array.from({ length: 31 }, () => 1), 0],
  tracesPerRequest: 8,
};

export function spansPerRequest({ toolCalls, tracesPerRequest }: Workload): number {
  return tracesPerRequest * toolCalls.reduce((spans, tools) => spans + tools + 1, 1);
}

type Attributes = Record<string, string | number>;

const START_MS = Date.UTC(2026, 11, 1);

/** Makes one OTLP/JSON request after another, the same ones for the same seed. */
export function requestMaker(workload: Workload, seed: number): () => object {
  const random = seededRandom(seed);
  const prose = proseWriter(random);
  const id = (bytes: number): string =>
    Buffer.from(Array.from({ length: bytes }, () => random() * 256)).toString("hex");
  const say = (role: string, part: object): object => ({ role, parts: [part] });
  const system = say("system", { type: "text", content: prose(500) });
  let clockMs = START_MS;

  function agentTrace(): object[] {
    const traceId = id(16);
    const rootId = id(8);
    const rootStartMs = clockMs;
    const spans: object[] = [];
    const record = (name: string, attributes: Attributes, isRoot = false): void => {
      const startMs = isRoot ? rootStartMs : clockMs;
      clockMs += Math.ceil(random() * 900);
      const nanos = (ms: number): string =>
        String(BigInt(ms) * 1_000_000n + BigInt(Math.floor(random() * 1e6)));
      spans.push({
        traceId,
        spanId: isRoot ? rootId : id(8),
        parentSpanId: isRoot ? undefined : rootId,
        name,
        kind: 1,
        startTimeUnixNano: nanos(startMs),
        endTimeUnixNano: nanos(clockMs),
        attributes: keyValues(attributes),
        status: { code: 1 },
      });
    };

    const question = say("user", { type: "text", content: prose(220) });
    const answer = say("assistant", { type: "text", content: prose(800) });
    const history = [system, question];
    for (const toolCount of workload.toolCalls) {
      const calls = Array.from({ length: toolCount }, () => ({
        type: "tool_call",
        id: `call_${id(8)}`,
        name: "search",
        arguments: { query: prose(20) },
      }));
      const reply = toolCount > 0 ? { role: "assistant", parts: calls } : answer;
      const input = JSON.stringify(history);
      const output = JSON.stringify([reply]);
      record("chat gpt-4o-mini", {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.response.model": "gpt-4o-mini-2024-07-18",
        "gen_ai.response.id": `chatcmpl-${id(12)}`,
        "gen_ai.input.messages": input,
        "gen_ai.output.messages": output,
        "gen_ai.usage.input_tokens": Math.ceil(input.length / 4),
        "gen_ai.usage.output_tokens": Math.ceil(output.length / 4),
      });
      history.push(reply);
      for (const call of calls) {
        const response = prose(880);
        record("execute_tool search", {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": call.name,
          "gen_ai.tool.call.id": call.id,
          "gen_ai.tool.call.arguments": JSON.stringify(call.arguments),
          "gen_ai.tool.call.result": response,
        });
        history.push(say("tool", { type: "tool_call_response", id: call.id, response }));
      }
    }
    const rootAttributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "assistant",
      "gen_ai.conversation.id": id(8),
      "user.id": `user-${id(2)}`,
      "gen_ai.input.messages": JSON.stringify([question]),
      "gen_ai.output.messages": JSON.stringify([answer]),
    };
    record("invoke_agent assistant", rootAttributes, true);
    return spans;
  }

  const resource = {
    attributes: keyValues({
      "service.name": "assistant",
      "service.version": "1.4.2",
      "deployment.environment.name": "production",
      "telemetry.sdk.name": "opentelemetry",
      "telemetry.sdk.language": "python",
      "telemetry.sdk.version": "1.44.0",
    }),
  };
  return () => {
    const spans = Array.from({ length: workload.tracesPerRequest }, agentTrace).flat();
    return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: "agent" }, spans }] }] };
  };
}

function keyValues(attributes: Attributes): object[] {
  return Object.entries(attributes).map(([key, value]) => ({
    key,
    value: typeof value === "string" ? { stringValue: value } : { intValue: value },
  }));
}
