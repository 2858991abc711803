// Answers as OpenAI's and Anthropic's APIs do, and keeps the bill that they would send.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";

/** Dollars a million tokens, from the providers' price pages. */
const RATES = {
  chat: { input: 0.15, cacheRead: 0.075, output: 0.6 },
  embedding: { input: 0.02 },
  claude: { input: 3, cacheRead: 0.3, cacheWrite: 3.75, cacheWriteHour: 6, output: 15 },
};

function stubModel() {
  const bill = { calls: 0, input: 0, cacheRead: 0, output: 0, dollars: 0 };
  /** `input` is without the cached tokens. */
  function charge(rates, tokens) {
    bill.calls++;
    const { output = 0, ...inputs } = tokens;
    for (const count of Object.values(inputs)) bill.input += count;
    bill.cacheRead += tokens.cacheRead ?? 0;
    bill.output += output;
    for (const [kind, count] of Object.entries(tokens)) bill.dollars += (count * rates[kind]) / 1e6;
  }

  /** Calls the first tool that it is offered, then answers. */
  function chat({ messages, tools, stream }) {
    const tool = messages.some(({ role }) => role === "tool")
      ? undefined
      : tools?.[0].function.name;
    const call = {
      index: 0,
      id: "call_1",
      type: "function",
      function: { name: tool, arguments: '{"a":2,"b":3}' },
    };
    const message = tool
      ? { role: "assistant", content: null, tool_calls: [call] }
      : { role: "assistant", content: "It is 5." };
    // Each call differs, so that counting the wrong ones cannot give the right total.
    const tokens = { input: 100 + 7 * bill.calls, cacheRead: 1024, output: 20 + 3 * bill.calls };
    charge(RATES.chat, tokens);
    const usage = {
      prompt_tokens: tokens.input + tokens.cacheRead,
      completion_tokens: tokens.output,
      total_tokens: tokens.input + tokens.cacheRead + tokens.output,
      prompt_tokens_details: { cached_tokens: tokens.cacheRead },
      completion_tokens_details: { reasoning_tokens: 8 },
    };
    const head = {
      id: `chatcmpl-${bill.calls}`,
      created: 1_790_000_000,
      model: "gpt-4o-mini-2024-07-18",
    };
    const finish_reason = tool ? "tool_calls" : "stop";
    if (!stream) {
      return {
        ...head,
        object: "chat.completion",
        choices: [{ index: 0, message, finish_reason }],
        usage,
      };
    }
    const chunks = [
      { choices: [{ index: 0, delta: message, finish_reason: null }] },
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      { choices: [], usage },
    ].map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
    return [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
  }

  function embeddings({ model }) {
    charge(RATES.embedding, { input: 6 });
    const data = [{ object: "embedding", index: 0, embedding: [0.25, 0.5] }];
    return { object: "list", model, data, usage: { prompt_tokens: 6, total_tokens: 6 } };
  }

  /** Like `chat`, it calls the first tool that it is offered, then answers. */
  function claude({ model, messages, tools, stream }) {
    charge(RATES.claude, {
      input: 500,
      cacheRead: 400,
      cacheWrite: 20,
      cacheWriteHour: 40,
      output: 9,
    });
    const usage = {
      input_tokens: 500,
      cache_read_input_tokens: 400,
      cache_creation_input_tokens: 60,
      cache_creation: { ephemeral_5m_input_tokens: 20, ephemeral_1h_input_tokens: 40 },
      output_tokens: 9,
    };
    const hasResult = messages
      .flatMap(({ content }) => content)
      .some(({ type }) => type === "tool_result");
    const tool = hasResult ? undefined : tools?.[0].name;
    const block = tool
      ? { type: "tool_use", id: "toolu_1", name: tool, input: { a: 2, b: 3 } }
      : { type: "text", text: "It is 5." };
    const head = { id: `msg_${bill.calls}`, type: "message", role: "assistant", model };
    const stop_reason = tool ? "tool_use" : "end_turn";
    if (!stream) return { ...head, content: [block], stop_reason, usage };
    const [empty, delta] = tool
      ? [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }]
      : [{ text: "" }, { type: "text_delta", text: block.text }];
    const events = {
      message_start: { message: { ...head, content: [], usage: { ...usage, output_tokens: 1 } } },
      content_block_start: { index: 0, content_block: { ...block, ...empty } },
      content_block_delta: { index: 0, delta },
      content_block_stop: { index: 0 },
      // The last event repeats the counts, but does not say how long the cache's writes are kept.
      message_delta: { delta: { stop_reason }, usage: { ...usage, cache_creation: undefined } },
      message_stop: {},
    };
    return Object.entries(events)
      .map(([type, event]) => `event: ${type}\ndata: ${JSON.stringify({ type, ...event })}\n\n`)
      .join("");
  }

  return {
    bill,
    routes: {
      "/v1/chat/completions": chat,
      "/v1/embeddings": embeddings,
      "/v1/messages": claude,
      "/bill": () => bill,
    },
  };
}

/** Serves a new stub on loopback, and keeps the OTLP bodies that it is sent in `exported`. */
export async function serveStubModel() {
  const { bill, routes } = stubModel();
  const exported = [];
  const server = createServer(async (request, response) => {
    const sent = await buffer(request);
    const body = request.headers["content-encoding"] === "gzip" ? gunzipSync(sent) : sent;
    const route = routes[request.url.split("?")[0]];
    if (route) {
      const answer = route(body.length > 0 ? JSON.parse(body) : undefined);
      const streamed = typeof answer === "string";
      response.setHeader("content-type", streamed ? "text/event-stream" : "application/json");
      response.write(streamed ? answer : JSON.stringify(answer));
    } else if (request.url.endsWith("/v1/traces")) exported.push(body);
    else response.statusCode = 404;
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  // A client's whole environment. Nothing else is inherited, so it can find no real key or endpoint.
  const env = {
    PATH: process.env.PATH,
    STUB_URL: url,
    OPENAI_BASE_URL: `${url}/v1`,
    OPENAI_API_KEY: "stub",
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: "stub",
    MLFLOW_DISABLE_TELEMETRY: "true",
    MLFLOW_MODEL_CATALOG_URI: "",
    DO_NOT_TRACK: "true",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    PYTHONDONTWRITEBYTECODE: "1",
  };
  return { url, env, bill, exported, close: () => server.close() };
}
