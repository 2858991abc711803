import os

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"

from common import ask_with_tool, start_tracing
from openai import OpenAI
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

tracer = start_tracing()
OpenAIInstrumentor().instrument()
with tracer.start_as_current_span("ask"):
    ask_with_tool(OpenAI().chat.completions.create)
