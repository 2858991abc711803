"""MLflow's exporter and OpenTelemetry's send the same spans to the same server."""

import os

import mlflow
import pytest
from mlflow.tracing.provider import provider
from support import search, tree

USAGE = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}


@pytest.fixture(autouse=True)
def dual_export(monkeypatch, experiment_id):
    key = os.environ["MLFLOW_TRACKING_TOKEN"]
    headers = f"x-mlflow-experiment-id={experiment_id},authorization=Bearer%20{key}"
    monkeypatch.setenv("MLFLOW_TRACE_ENABLE_OTLP_DUAL_EXPORT", "true")
    monkeypatch.setenv(
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"{mlflow.get_tracking_uri()}/v1/traces"
    )
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_HEADERS", headers)
    # Only the flushes below export, so that they decide the order.
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "600000")


@pytest.mark.parametrize("first", ["mlflow", "opentelemetry"])
def test_each_span_is_stored_once(first):
    with mlflow.start_span("answer", span_type="AGENT") as root:
        root.set_inputs({"question": "2 + 3", "temperature": 1.0})
        mlflow.update_current_trace(tags={"stage": "canary"})
        with mlflow.start_span(
            "model", span_type="LLM", attributes={"mlflow.chat.tokenUsage": USAGE}
        ):
            pass

    if first == "mlflow":
        mlflow.flush_trace_async_logging()
    assert provider.get().force_flush()

    [trace] = search()
    assert tree(trace) == [("answer", None), ("model", "answer")]
    assert [span.span_type for span in trace.data.spans] == ["AGENT", "LLM"]
    assert repr(trace.data.spans[0].inputs) == repr({"question": "2 + 3", "temperature": 1.0})
    assert (trace.info.state, trace.info.tags["stage"]) == ("OK", "canary")
    assert USAGE.items() <= trace.info.token_usage.items()
