"""Fills a real MLflow with traces of every kind that an import must carry."""

from contextlib import suppress

import mlflow
from mlflow.entities import AssessmentError, AssessmentSource, SpanEvent
from mlflow.tracing.attachments import Attachment


@mlflow.trace(span_type="TOOL")
def divide(a, b):
    return a / b


@mlflow.trace(span_type="AGENT")
def answer(question, divisor):
    mlflow.update_current_trace(
        tags={"team": "blue", "gone": "soon"},
        metadata={"mlflow.trace.session": "s-1", "mlflow.trace.user": "ann", "commit": "abc"},
        client_request_id="r-1",
    )
    with mlflow.start_span("chat", span_type="CHAT_MODEL") as span:
        span.set_inputs({"messages": [{"role": "user", "content": question}]})
        span.set_outputs({"big": 2**53 + 1, "whole": 1.0, "none": None, "digits": "5"})
        span.set_attribute("mlflow.llm.model", "gpt-4o-mini")
        span.set_attribute(
            "mlflow.chat.tokenUsage", {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        )
        span.add_event(SpanEvent("chunk", attributes={"index": 1}))
    return divide(1, divisor)


@mlflow.trace
def draw():
    return {"image": Attachment(content_type="image/png", content_bytes=b"\x89PNG\x00\xff")}


answer("Größe? 你好 🙂", 2)
trace_id = mlflow.get_last_active_trace_id()
mlflow.delete_trace_tag(trace_id, "gone")
mlflow.set_trace_tag(trace_id, "team", "red")
judge = AssessmentSource(source_type="LLM_JUDGE", source_id="judge")
first = mlflow.log_feedback(trace_id=trace_id, name="quality", value=0.5, source=judge)
mlflow.override_feedback(
    trace_id=trace_id, assessment_id=first.assessment_id, value=1.0, rationale="Looked again"
)
mlflow.log_expectation(
    trace_id=trace_id, name="facts", value={"n": [2**53 + 1]}, metadata={"a": "b"}
)
mlflow.log_feedback(trace_id=trace_id, name="safety", error=AssessmentError("TIMEOUT", "Too slow"))

mlflow.set_experiment("shop")
mlflow.set_experiment_tag("owner", "sales")
draw()
with suppress(ZeroDivisionError):
    answer("Why?", 0)
