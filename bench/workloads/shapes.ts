import type { JsonSpan, Recorder } from "./recorder.ts";

/** Gives the spans of the trace that the recorder has begun. */
export type Shape = (recorder: Recorder) => JsonSpan[];

const say = (role: string, part: object): object => ({ role, parts: [part] });
const text = (role: string, content: string): object => say(role, { type: "text", content });
const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

function modelCall(recorder: Recorder, history: object[], reply: object): JsonSpan {
  const input = JSON.stringify(history);
  const output = JSON.stringify([reply]);
  return recorder.child("chat gpt-4o-mini", {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": "gpt-4o-mini",
    "gen_ai.response.model": "gpt-4o-mini-2024-07-18",
    "gen_ai.response.id": `chatcmpl-${recorder.id(12)}`,
    "gen_ai.input.messages": input,
    "gen_ai.output.messages": output,
    "gen_ai.usage.input_tokens": Math.ceil(input.length / 4),
    "gen_ai.usage.output_tokens": Math.ceil(output.length / 4),
  });
}

/**
 * An agent's trace. `toolCalls` has a number for each model call, which says how many tools it
 * calls. A model call with no tools gives the answer.
 */
export function agent(toolCalls: number[]): Shape {
  return (recorder) => {
    const { prose } = recorder;
    const question = text("user", prose(220));
    const answer = text("assistant", prose(800));
    const history = [text("system", recorder.instructions), question];
    const spans: JsonSpan[] = [];
    for (const toolCount of toolCalls) {
      const calls = times(toolCount, () => ({
        type: "tool_call",
        id: `call_${recorder.id(8)}`,
        name: "search",
        arguments: { query: prose(20) },
      }));
      const reply = toolCount > 0 ? { role: "assistant", parts: calls } : answer;
      spans.push(modelCall(recorder, history, reply));
      history.push(reply);
      for (const call of calls) {
        const response = prose(880);
        spans.push(
          recorder.child("execute_tool search", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": JSON.stringify(call.arguments),
            "gen_ai.tool.call.result": response,
          }),
        );
        history.push(say("tool", { type: "tool_call_response", id: call.id, response }));
      }
    }
    const root = recorder.root("invoke_agent assistant", {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": "assistant",
      "gen_ai.input.messages": JSON.stringify([question]),
      "gen_ai.output.messages": JSON.stringify([answer]),
    });
    return [...spans, root];
  };
}

/** An embedding, five documents, and an answer from them, in OpenInference's attributes. */
export const retrieval: Shape = (recorder) => {
  const question = recorder.prose(120);
  const answer = recorder.prose(600);
  const documents = times(5, () => recorder.prose(1200));
  const prompt = [...documents, question].join("\n\n");
  const kind = (name: string): Record<string, string> => ({ "openinference.span.kind": name });
  const listed = documents.flatMap((content, index) => [
    [`retrieval.documents.${index}.document.id`, recorder.id(8)],
    [`retrieval.documents.${index}.document.content`, content],
  ]);
  return [
    recorder.child("embed", {
      ...kind("EMBEDDING"),
      "embedding.model_name": "text-embedding-3-small",
      "embedding.embeddings.0.embedding.text": question,
    }),
    recorder.child("retrieve", {
      ...kind("RETRIEVER"),
      "input.value": question,
      ...Object.fromEntries(listed),
    }),
    recorder.child("generate", {
      ...kind("LLM"),
      "llm.provider": "openai",
      "llm.model_name": "gpt-4o",
      "llm.input_messages.0.message.role": "user",
      "llm.input_messages.0.message.content": prompt,
      "llm.output_messages.0.message.role": "assistant",
      "llm.output_messages.0.message.content": answer,
      "llm.token_count.prompt": Math.ceil(prompt.length / 4),
      "llm.token_count.completion": Math.ceil(answer.length / 4),
    }),
    recorder.root("answer", { ...kind("CHAIN"), "input.value": question, "output.value": answer }),
  ];
};

/** Spans with one short attribute, under one root. */
export function steps(spanCount: number): Shape {
  return (recorder) => [
    ...times(spanCount - 1, (index) => recorder.child("step", { "step.index": index })),
    recorder.root("job", { "job.id": recorder.id(4) }),
  ];
}

/** One span that holds about this much text. */
export function document(chars: number): Shape {
  return (recorder) => {
    const paragraphs = times(chars / 1000, () => recorder.prose(1000));
    const input = paragraphs.join("\n").slice(0, chars);
    return [recorder.root("summarize", { "input.value": input })];
  };
}
