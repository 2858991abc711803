"""Runs with MLFLOW_USE_DEFAULT_TRACER_PROVIDER=false."""

import mlflow
from opentelemetry import trace as otel
from opentelemetry.sdk.trace import TracerProvider
from support import search, span_named, tree


def test_mlflow_and_opentelemetry_spans_make_one_trace():
    otel.set_tracer_provider(TracerProvider())
    # Adds MLflow's processor to the provider before OpenTelemetry starts the first span.
    mlflow.tracing.enable()
    tracer = otel.get_tracer("app")

    @mlflow.trace(span_type="AGENT")
    def answer(question):
        with tracer.start_as_current_span(
            "SELECT", attributes={"db.system": "sqlite", "db.rows": 3}
        ):
            return "five"

    with tracer.start_as_current_span("GET /ask"):
        answer("2 + 3")

    [trace] = search()
    assert trace.info.state == "OK"
    assert tree(trace) == [("GET /ask", None), ("answer", "GET /ask"), ("SELECT", "answer")]
    agent, query = span_named(trace, "answer"), span_named(trace, "SELECT")
    assert (agent.span_type, agent.inputs, agent.outputs) == (
        "AGENT",
        {"question": "2 + 3"},
        "five",
    )
    assert (query.get_attribute("db.system"), query.get_attribute("db.rows")) == ("sqlite", 3)
