"""Runs MLflow's archival once, and prints how many spans it moved and how long it took."""

import json
import sys
import time
from pathlib import Path

from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

# MLflow archives one trace at a time, so a part of the backlog is enough to measure its rate.
TRACES = 500

database, archive = sys.argv[1:]
location = Path(archive).as_uri()
store = SqlAlchemyStore(f"sqlite:///{database}", location)
start = time.perf_counter()
store.archive_traces(
    resolved_trace_archival_location=location, broader_retention="1m", max_traces_per_pass=TRACES
)
elapsed = time.perf_counter() - start
traces = [TracesData.FromString(path.read_bytes()) for path in Path(archive).rglob("traces.pb")]
assert len(traces) == TRACES
spans = sum(len(trace.resource_spans[0].scope_spans[0].spans) for trace in traces)
print(json.dumps({"spans": spans, "ms": elapsed * 1000}))
