"""Logs and reads traces with MLflow's own client, and prints the milliseconds of each call."""

import json
import logging
import statistics
import sys
import time
from itertools import pairwise

import mlflow

url, step, texts_path = sys.argv[1:]
logging.disable(logging.INFO)
mlflow.set_tracking_uri(url)
mlflow.set_experiment(experiment_id="0")


def milliseconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def log_traces(traces):
    for texts in traces:
        with mlflow.start_span("agent", span_type="AGENT") as root:
            root.set_inputs({"question": texts[0]})
            for question, answer in pairwise(texts):
                with mlflow.start_span("step", span_type="TOOL") as span:
                    span.set_inputs({"question": question})
                    span.set_outputs({"answer": answer})
            root.set_outputs({"answer": texts[-1]})
    mlflow.flush_trace_async_logging()


def search(**options):
    return mlflow.search_traces(locations=["0"], max_results=100, return_type="list", **options)


def median(work, items):
    return statistics.median(milliseconds(work, item) for item in items)


if step == "log":
    with open(texts_path, encoding="utf-8") as file:
        traces = json.load(file)
    figures = {"Log a trace of eight spans": milliseconds(log_traces, traces) / len(traces)}
else:
    ids = [trace.info.trace_id for trace in search(include_spans=False)][:30]
    figures = {
        "get_trace": median(mlflow.get_trace, ids),
        "search_traces, 100 without spans": median(lambda _: search(include_spans=False), range(7)),
        "search_traces, 100 with spans": median(lambda _: search(), range(5)),
        "log_feedback": median(lambda id: mlflow.log_feedback(trace_id=id, value=True), ids),
    }
print(json.dumps(figures))
