import mlflow
import pytest
from mlflow.entities import AssessmentError, AssessmentSource, Expectation, Feedback
from support import ids, log_trace, refused, search, stored

REVIEWER = AssessmentSource("HUMAN", "ada@example.com")


@pytest.fixture
def trace_id():
    return log_trace()


def values(trace_id):
    return {assessment.name: assessment.value for assessment in stored(trace_id).info.assessments}


def test_feedback(trace_id):
    logged = mlflow.log_feedback(
        trace_id=trace_id,
        name="helpful",
        value=True,
        source=REVIEWER,
        rationale="It is.",
        metadata={"round": "2"},
    )

    feedback = mlflow.get_assessment(trace_id, logged.assessment_id)
    assert (feedback.name, feedback.value, feedback.source) == ("helpful", True, REVIEWER)
    assert (feedback.rationale, feedback.metadata, feedback.valid) == (
        "It is.",
        {"round": "2"},
        True,
    )
    assert stored(trace_id).info.assessments == [feedback]


def test_feedback_of_every_type(trace_id):
    sent = {
        "number": 0.5,
        "text": "yes",
        "boolean": False,
        "list": ["a", "b"],
        "object": {"clarity": 0.75},
    }
    for name, value in sent.items():
        mlflow.log_feedback(trace_id=trace_id, name=name, value=value)

    assert values(trace_id) == sent


def test_feedback_that_failed(trace_id):
    mlflow.log_feedback(
        trace_id=trace_id, error=AssessmentError(error_code="TIMEOUT", error_message="Too slow.")
    )

    [feedback] = stored(trace_id).info.assessments
    assert (feedback.value, feedback.error_code, feedback.error_message) == (
        None,
        "TIMEOUT",
        "Too slow.",
    )


def test_expectations(trace_id):
    facts = {"z": [1, 2.0, None], "a": 2**60 + 1}
    mlflow.log_expectation(trace_id=trace_id, name="answer", value="five")
    mlflow.log_expectation(trace_id=trace_id, name="facts", value=facts)

    expectations = values(trace_id)
    assert expectations["answer"] == "five"
    assert repr(expectations["facts"]) == repr(facts)
    assert ids(search("expectation.answer = 'five'")) == [trace_id]


def test_an_override_holds_until_it_is_deleted(trace_id):
    first = mlflow.log_feedback(trace_id=trace_id, name="correct", value="no")

    override = mlflow.override_feedback(
        trace_id=trace_id, assessment_id=first.assessment_id, value="yes", source=REVIEWER
    )

    states = {
        each.value: (each.valid, each.overrides) for each in stored(trace_id).info.assessments
    }
    assert states == {"no": (False, None), "yes": (True, first.assessment_id)}
    assert search("feedback.correct = 'no'") == []

    mlflow.delete_assessment(trace_id, override.assessment_id)

    assert [(each.value, each.valid) for each in stored(trace_id).info.assessments] == [
        ("no", True)
    ]
    with refused("RESOURCE_DOES_NOT_EXIST"):
        mlflow.get_assessment(trace_id, override.assessment_id)


def test_update(trace_id):
    feedback = mlflow.log_feedback(
        trace_id=trace_id, name="score", value=0.25, source=REVIEWER, metadata={"a": "1"}
    )
    expectation = mlflow.log_expectation(trace_id=trace_id, name="answer", value="four")

    change = Feedback(name="score", value=0.75, rationale="Better.", metadata={"b": "2"})
    updated = mlflow.update_assessment(trace_id, feedback.assessment_id, change)
    mlflow.update_assessment(
        trace_id, expectation.assessment_id, Expectation(name="answer", value=["five"])
    )

    assert (updated.rationale, updated.metadata, updated.source) == (
        "Better.",
        {"a": "1", "b": "2"},
        REVIEWER,
    )
    assert values(trace_id) == {"score": 0.75, "answer": ["five"]}
