import mlflow
import pytest
from mlflow.entities.trace_metrics import AggregationType, MetricAggregation, MetricViewType
from mlflow.tracing.client import TracingClient
from support import START, flush, names, refused, search

HOUR = 3_600_000
COUNT, SUM, AVG = (MetricAggregation(AggregationType(name)) for name in ("COUNT", "SUM", "AVG"))


def log_turn(name, *, start, duration, session, tags, tool, tokens, score, status="OK"):
    start_ns = start * 1_000_000
    root = mlflow.start_span_no_context(
        name,
        "AGENT",
        inputs=f"About {name}",
        tags=tags,
        metadata={"mlflow.trace.session": session},
        start_time_ns=start_ns,
    )
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    for child, span_type, attributes in [
        (tool, "TOOL", {}),
        ("model", "LLM", {"mlflow.chat.tokenUsage": usage}),
    ]:
        span = mlflow.start_span_no_context(
            child, span_type, root, attributes=attributes, start_time_ns=start_ns + 1
        )
        span.end(end_time_ns=start_ns + 2)
    root.end(status=status, end_time_ns=start_ns + duration * 1_000_000)
    flush()
    mlflow.log_feedback(trace_id=root.trace_id, name="score", value=score)


@pytest.fixture(scope="module")
def experiment_id():
    """Replaces the experiment for each test: these tests only read, and share three traces."""
    experiment_id = mlflow.set_experiment("search").experiment_id
    log_turn(
        "tides",
        start=START,
        duration=100,
        session="a",
        tags={"tier": "gold"},
        tool="lookup",
        tokens=10,
        score=0.25,
    )
    log_turn(
        "stars",
        start=START + 1000,
        duration=600,
        session="b",
        tags={"tier": "free"},
        tool="plot",
        tokens=20,
        score=0.5,
    )
    log_turn(
        "Storms",
        start=START + HOUR,
        duration=200,
        session="a",
        tags={},
        tool="lookup",
        tokens=60,
        score=0.75,
        status="ERROR",
    )
    return experiment_id


@pytest.mark.parametrize(
    ("filter_string", "expected"),
    [
        ("", ["Storms", "stars", "tides"]),
        ("trace.status = 'ERROR'", ["Storms"]),
        ("trace.name LIKE 'st%'", ["stars"]),
        ("trace.name ILIKE 'st%'", ["Storms", "stars"]),
        ("trace.name RLIKE '^(ti|St).+s$'", ["Storms", "tides"]),
        (f"trace.timestamp_ms > {START} AND trace.execution_time_ms >= 600", ["stars"]),
        ("tag.tier != 'gold'", ["stars"]),
        ("tag.tier IS NULL", ["Storms"]),
        ("metadata.`mlflow.trace.session` = 'a'", ["Storms", "tides"]),
        ("span.name = 'plot' AND span.type = 'TOOL'", ["stars"]),
        ("span.name = 'plot' AND span.type = 'LLM'", []),
        ("trace.text LIKE '%About tides%'", ["tides"]),
        ("feedback.score >= 0.5", ["Storms", "stars"]),
    ],
)
def test_filter(filter_string, expected):
    assert names(search(filter_string)) == expected


def test_a_filter_that_does_not_parse():
    with refused("INVALID_PARAMETER_VALUE"):
        search("trace.colour = 'red'")


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("timestamp_ms ASC", ["tides", "stars", "Storms"]),
        ("execution_time_ms DESC", ["stars", "Storms", "tides"]),
        ("tag.tier", ["stars", "tides", "Storms"]),
    ],
)
def test_order(order, expected):
    assert names(search(order_by=[order])) == expected


def test_pages(client, experiment_id):
    first = client.search_traces(locations=[experiment_id], max_results=2)
    last = client.search_traces(locations=[experiment_id], max_results=2, page_token=first.token)

    assert (names(first), names(last)) == (["Storms", "stars"], ["tides"])
    assert not last.token


def test_without_spans():
    assert [len(trace.data.spans) for trace in search()] == [3, 3, 3]
    assert [len(trace.data.spans) for trace in search(include_spans=False)] == [0, 0, 0]


def test_data_frame():
    frame = mlflow.search_traces()

    assert list(frame["request"]) == ["About Storms", "About stars", "About tides"]
    assert list(frame["execution_duration"]) == [200, 600, 100]


def test_sessions():
    sessions = mlflow.search_sessions()

    assert [(session.id, names(session)) for session in sessions] == [
        ("a", ["tides", "Storms"]),
        ("b", ["stars"]),
    ]


@pytest.fixture
def metrics(experiment_id):
    def query(view, metric, aggregations, **options):
        # Only the store has this call.
        points = TracingClient().store.query_trace_metrics(
            [experiment_id], MetricViewType(view), metric, aggregations, **options
        )
        return [(*point.dimensions.values(), point.values) for point in points]

    return query


def test_trace_metrics(metrics):
    percentile = MetricAggregation(AggregationType.PERCENTILE, 75)

    assert metrics("TRACES", "trace_count", [COUNT], dimensions=["trace_status"]) == [
        ("ERROR", {"COUNT": 1}),
        ("OK", {"COUNT": 2}),
    ]
    assert metrics("TRACES", "latency", [AVG, percentile]) == [({"AVG": 300, "P75.0": 400},)]
    assert metrics("TRACES", "input_tokens", [SUM], filters=["trace.status = 'OK'"]) == [
        ({"SUM": 30},)
    ]


def test_metrics_over_time(metrics):
    points = metrics(
        "TRACES",
        "total_tokens",
        [SUM],
        time_interval_seconds=3600,
        start_time_ms=START,
        end_time_ms=START + HOUR,
    )

    assert points == [
        ("2026-09-21T15:00:00+00:00", {"SUM": 32}),
        ("2026-09-21T16:00:00+00:00", {"SUM": 61}),
    ]


def test_span_and_assessment_metrics(metrics):
    tools = metrics(
        "SPANS", "span_count", [COUNT], dimensions=["span_name"], filters=["span.type = 'TOOL'"]
    )

    assert tools == [("lookup", {"COUNT": 2}), ("plot", {"COUNT": 1})]
    assert metrics("ASSESSMENTS", "assessment_value", [AVG], dimensions=["assessment_name"]) == [
        ("score", {"AVG": 0.5})
    ]
