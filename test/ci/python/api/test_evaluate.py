import mlflow
from mlflow.entities import Feedback
from mlflow.genai import evaluate, scorer
from support import ids, log_trace, search, tree


@scorer
def correct(outputs, expectations):
    return outputs == expectations["answer"]


@scorer
def steps(trace):
    return Feedback(value=len(trace.data.spans), rationale="Spans in the trace.")


def scores(trace):
    return {feedback.name: feedback.value for feedback in trace.search_assessments(type="feedback")}


def test_existing_traces():
    made = [
        log_trace(request={"question": "2 + 3"}, response=response) for response in ("five", "six")
    ]
    for trace_id in made:
        mlflow.log_expectation(trace_id=trace_id, name="answer", value="five")

    result = evaluate(data=mlflow.search_traces(), scorers=[correct, steps])

    run = mlflow.get_run(result.run_id)
    assert run.info.status == "FINISHED"
    assert run.data.metrics == {"correct/mean": 0.5, "steps/mean": 1}
    assert len(run.inputs.dataset_inputs) == 1
    traces = search(run_id=result.run_id, order_by=["timestamp"])
    assert ids(traces) == made
    assert [scores(trace) for trace in traces] == [
        {"correct": True, "steps": 1},
        {"correct": False, "steps": 1},
    ]
    assert len(search()) == 2


def test_predict_fn():
    @mlflow.trace
    def predict(word):
        with mlflow.start_span("shout"):
            return word.upper()

    rows = [
        {"inputs": {"word": word}, "expectations": {"answer": answer}}
        for word, answer in [("a", "A"), ("b", "?")]
    ]

    result = evaluate(data=rows, predict_fn=predict, scorers=[correct, steps])

    assert mlflow.get_run(result.run_id).data.metrics == {"correct/mean": 0.5, "steps/mean": 2}
    traces = search(run_id=result.run_id)
    assert [tree(trace) for trace in traces] == [[("predict", None), ("shout", "predict")]] * 2
    assert {trace.data.spans[0].outputs: scores(trace)["correct"] for trace in traces} == {
        "A": True,
        "B": False,
    }
    assert sorted(result.result_df["answer/value"]) == ["?", "A"]
