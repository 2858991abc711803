// The argument names a package that instruments OpenAI's client.
import OpenAI from "openai";
import { askWithTool, startTracing } from "./common.mjs";

const provider = startTracing();
const { OpenAIInstrumentation } = await import(process.argv[2]);
const instrumentation = new OpenAIInstrumentation();
instrumentation.setTracerProvider(provider);
instrumentation.manuallyInstrument(OpenAI);

await provider.getTracer("app").startActiveSpan("ask", async (span) => {
  await askWithTool(new OpenAI());
  span.end();
});
await provider.shutdown();
