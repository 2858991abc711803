"""The server has eleven traces, and has lost the pack of the oldest."""

import mlflow


def test_a_search_gives_the_other_traces():
    traces = mlflow.search_traces(locations=["0"], return_type="list")
    assert sorted(int(trace.info.trace_id[3:], 16) for trace in traces) == list(range(1, 11))
