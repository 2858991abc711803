import mlflow
import mlflow.otel
import pytest
from common import ask_claude
from opentelemetry import trace as otel
from support import (
    assert_tokens_are_billed,
    bill_since,
    read_bill,
    stored,
    stream_from_claude,
    tree,
)

tracer = otel.get_tracer("app")


@pytest.fixture(scope="module")
def experiment_id():
    """One for all tests, since the exporter keeps the experiment that it was made with."""
    experiment_id = mlflow.set_experiment("otel autolog").experiment_id
    mlflow.otel.autolog()
    return experiment_id


def trace_of(span):
    assert otel.get_tracer_provider().force_flush()
    return stored(f"tr-{span.get_span_context().trace_id:032x}")


def test_plain_spans(experiment_id):
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.arguments": '{"a": 2}',
        "attempt": 1,
    }
    with tracer.start_as_current_span("request", attributes={"session.id": "session-1"}) as root:
        tracer.start_span("add", attributes=tool).end()

    trace = trace_of(root)
    assert (trace.info.experiment_id, trace.info.state) == (experiment_id, "OK")
    assert trace.info.trace_metadata["mlflow.trace.session"] == "session-1"
    assert tree(trace) == [("request", None), ("add", "request")]
    span = trace.data.spans[1]
    assert (span.span_type, span.inputs, span.get_attribute("attempt")) == ("TOOL", {"a": 2}, 1)


@pytest.mark.parametrize("ask", [ask_claude, stream_from_claude])
def test_anthropics_own_spans(ask):
    earlier = read_bill()
    with tracer.start_as_current_span("request") as root:
        assert ask() == "It is 5."

    trace = trace_of(root)
    [call] = trace.search_spans(span_type="CHAT_MODEL")
    assert call.get_attribute("mlflow.llm.model") == "claude-sonnet-4-5"
    assert_tokens_are_billed(trace, bill_since(earlier))
