import mlflow
from support import START, ids, log_trace, refused, search, stored, tree


def test_start_trace(client):
    other = client.create_experiment("not the active experiment")
    start = START * 1_000_000 + 123
    root = client.start_trace(
        "job", inputs={"n": 1}, tags={"queue": "slow"}, experiment_id=other, start_time_ns=start
    )
    step = client.start_span("step", root.trace_id, root.span_id, start_time_ns=start + 1)
    client.end_span(root.trace_id, step.span_id, status="ERROR", end_time_ns=start + 2)
    client.end_trace(root.trace_id, outputs="done", end_time_ns=start + 5_000_000)

    trace = stored(root.trace_id)
    assert tree(trace) == [("job", None), ("step", "job")]
    assert [
        (span.start_time_ns - start, span.end_time_ns - start) for span in trace.data.spans
    ] == [(0, 5_000_000), (1, 2)]
    assert [span.status.status_code for span in trace.data.spans] == ["OK", "ERROR"]
    info = trace.info
    assert (info.experiment_id, info.state, info.execution_duration, info.tags["queue"]) == (
        other,
        "OK",
        5,
        "slow",
    )


def test_deleting_a_tag_that_is_not_there(client):
    trace_id = log_trace()

    with refused("RESOURCE_DOES_NOT_EXIST"):
        client.delete_trace_tag(trace_id, "absent")


def test_delete_by_id(client, experiment_id):
    doomed, kept = log_trace(), log_trace()

    assert client.delete_traces(experiment_id, trace_ids=[doomed, f"tr-{'cd' * 16}"]) == 1

    assert ids(search()) == [kept]
    assert mlflow.get_trace(doomed, silent=True) is None


def test_delete_by_age_takes_the_oldest_first(client, experiment_id):
    made = [log_trace(start_time_ms=START + offset, execution_time_ms=1) for offset in range(4)]

    assert client.delete_traces(experiment_id, max_timestamp_millis=START + 2, max_traces=1) == 1
    assert ids(search(order_by=["timestamp"])) == made[1:]
    assert client.delete_traces(experiment_id, max_timestamp_millis=START + 2) == 2
    assert ids(search()) == made[3:]
