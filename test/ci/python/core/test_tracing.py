"""Uses only what the slim package has, since every client runs this folder."""

import asyncio
import contextvars
import os
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest
from mlflow.entities import SpanEvent
from support import START, ids, log_trace, search, span_named, stored, tree


@mlflow.trace(span_type="TOOL", attributes={"unit": "apples"})
def add(a, b):
    return a + b


@mlflow.trace(span_type="AGENT")
def double(number):
    return {"result": add(number, number)}


def test_the_client_is_the_one_intended():
    package = "mlflow-tracing" if mlflow.version.IS_TRACING_SDK_ONLY else "mlflow"
    assert f"{package} {mlflow.__version__}" == os.environ["CLIENT"]


def test_decorated_functions(experiment_id):
    double(4)

    trace = stored()
    assert tree(trace) == [("double", None), ("add", "double")]
    root, tool = trace.data.spans
    assert (root.span_type, root.inputs, root.outputs) == ("AGENT", {"number": 4}, {"result": 8})
    assert (tool.span_type, tool.inputs, tool.outputs) == ("TOOL", {"a": 4, "b": 4}, 8)
    assert tool.get_attribute("unit") == "apples"
    assert root.start_time_ns <= tool.start_time_ns <= tool.end_time_ns <= root.end_time_ns
    info = trace.info
    assert (info.experiment_id, info.state) == (experiment_id, "OK")
    assert info.request_time == root.start_time_ns // 1_000_000
    assert (info.request_preview, info.response_preview) == ('{"number": 4}', '{"result": 8}')
    assert info.tags["mlflow.traceName"] == "double"
    assert info.tags["mlflow.trace.spansLocation"] == "TRACKING_STORE"


def test_traces_from_many_threads_stay_apart():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(double, range(12)))

    calls = [[span.inputs for span in trace.data.spans] for trace in search()]
    assert sorted(calls, key=lambda call: call[0]["number"]) == [
        [{"number": n}, {"a": n, "b": n}] for n in range(12)
    ]


def test_one_trace_across_threads():
    with mlflow.start_span("fan out"), ThreadPoolExecutor(4) as pool:
        for number in range(8):
            pool.submit(contextvars.copy_context().run, add, number, 1)

    trace = stored()
    assert tree(trace) == [("fan out", None)] + [("add", "fan out")] * 8
    assert sorted(span.outputs for span in trace.data.spans[1:]) == list(range(1, 9))


def test_coroutine():
    @mlflow.trace
    async def handle():
        return add(1, 2)

    asyncio.run(handle())

    assert [(span.name, span.outputs) for span in stored().data.spans] == [
        ("handle", 3),
        ("add", 3),
    ]


def test_generator():
    @mlflow.trace(output_reducer="".join)
    def stream():
        yield from ["It ", "is ", "5."]

    list(stream())

    [span] = stored().data.spans
    assert span.outputs == "It is 5."
    assert [event.attributes["mlflow.chunk.value"] for event in span.events] == [
        '"It "',
        '"is "',
        '"5."',
    ]


def test_exception():
    with pytest.raises(TypeError):
        double(None)

    trace = stored()
    assert trace.info.state == "ERROR"
    tool = span_named(trace, "add")
    assert tool.status.status_code == "ERROR"
    assert "unsupported operand" in tool.status.description
    [event] = tool.events
    assert (event.name, event.attributes["exception.type"]) == ("exception", "TypeError")
    assert "return a + b" in event.attributes["exception.stacktrace"]


def test_update_current_trace():
    with mlflow.start_span("chat"):
        mlflow.update_current_trace(
            tags={"stage": "canary"},
            metadata={"release": "1.4"},
            session_id="session-1",
            user="ada",
            client_request_id="request-7",
            request_preview="A question",
            response_preview="An answer",
            state="ERROR",
        )

    info = stored().info
    assert info.tags["stage"] == "canary"
    metadata = {"release": "1.4", "mlflow.trace.session": "session-1", "mlflow.trace.user": "ada"}
    assert metadata.items() <= info.trace_metadata.items()
    assert (info.client_request_id, info.state) == ("request-7", "ERROR")
    assert (info.request_preview, info.response_preview) == ("A question", "An answer")


def test_feedback_while_the_trace_is_open():
    with mlflow.start_span("chat") as span:
        mlflow.log_feedback(trace_id=span.trace_id, span_id=span.span_id, name="safe", value=True)

    [feedback] = stored().info.assessments
    assert (feedback.name, feedback.value, feedback.span_id) == ("safe", True, span.span_id)
    assert feedback.assessment_id.startswith("a-")


def test_start_span():
    with (
        mlflow.start_span("answer", span_type="CHAIN"),
        mlflow.start_span("retrieve", span_type="RETRIEVER") as sent,
    ):
        sent.set_inputs({"query": "tides"})
        sent.set_outputs([{"page_content": "The moon pulls."}])
        sent.add_event(SpanEvent("cache miss", attributes={"shard": 3}))

    span = span_named(stored(), "retrieve")
    assert (span.span_id, span.parent_id, span.span_type) == (
        sent.span_id,
        sent.parent_id,
        "RETRIEVER",
    )
    assert (span.start_time_ns, span.end_time_ns) == (sent.start_time_ns, sent.end_time_ns)
    assert (span.inputs, span.outputs) == (
        {"query": "tides"},
        [{"page_content": "The moon pulls."}],
    )
    assert [(event.name, event.attributes) for event in span.events] == [
        ("cache miss", {"shard": 3})
    ]


def test_log_trace():
    trace_id = log_trace("import", tags={"batch": "7"}, start_time_ms=START, execution_time_ms=1234)

    trace = stored(trace_id)
    assert (trace.info.request_time, trace.info.execution_duration) == (START, 1234)
    assert trace.info.tags["batch"] == "7"
    assert [(span.name, span.inputs, span.outputs) for span in trace.data.spans] == [
        ("import", "question", "answer")
    ]


def test_tags_and_feedback_on_a_finished_trace():
    trace_id = log_trace(tags={"stage": "draft", "owner": "ada"})
    log_trace(tags={"stage": "draft"})

    mlflow.set_trace_tag(trace_id, "stage", "final")
    mlflow.delete_trace_tag(trace_id, "owner")
    mlflow.log_feedback(trace_id=trace_id, name="tone", value="polite")

    tags = stored(trace_id).info.tags
    assert {key: value for key, value in tags.items() if not key.startswith("mlflow.")} == {
        "stage": "final"
    }
    assert ids(search("tag.stage = 'final'")) == [trace_id]
    assert ids(search("feedback.tone = 'polite'")) == [trace_id]


def test_an_unknown_trace_is_none():
    assert mlflow.get_trace(f"tr-{'ab' * 16}", silent=True) is None
