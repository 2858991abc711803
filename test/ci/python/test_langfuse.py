"""Langfuse's own SDK, with only its host and keys changed."""

import base64
import os
import uuid

import mlflow
import pytest
import requests
from langfuse import Langfuse

pytestmark = pytest.mark.spanloft_only

IMAGE = "data:image/png;base64,iVBORw0KGgo="


def connect(experiment_id):
    return Langfuse(
        base_url=os.environ["MLFLOW_TRACKING_URI"],
        public_key=experiment_id,
        secret_key=os.environ["MLFLOW_TRACKING_TOKEN"],
    )


def send_image(langfuse):
    with langfuse.start_as_current_observation(name="look", input={"image": IMAGE}) as span:
        pass
    langfuse.flush()
    trace = mlflow.get_trace(f"tr-{span.trace_id}")
    return trace.info, trace.data.spans[0].inputs["image"]


def test_traces_and_scores(experiment_id, caplog):
    langfuse = connect(experiment_id)
    assert langfuse.auth_check()
    with langfuse.start_as_current_observation(
        name="chat", as_type="generation", model="gpt-5", usage_details={"input": 10, "output": 2}
    ) as call:
        call.score(name="correct", value=True, data_type="BOOLEAN")
        call.score_trace(name="tone", value="warm", data_type="CATEGORICAL")
    for value in (0.25, 0.75):
        langfuse.create_score(trace_id=call.trace_id, score_id="s-1", name="quality", value=value)
        langfuse.flush()

    info = mlflow.get_trace(f"tr-{call.trace_id}").info
    assert (info.experiment_id, info.token_usage["total_tokens"]) == (experiment_id, 12)
    assert [(each.name, each.value, each.span_id) for each in info.assessments] == [
        ("correct", True, call.id),
        ("tone", "warm", None),
        ("quality", 0.75, None),
    ]
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_the_sdk_shows_what_was_refused(experiment_id, caplog):
    langfuse = connect(experiment_id)
    langfuse.create_score(session_id="s", name="quality", value=1)
    langfuse.flush()
    assert "not of sessions" in caplog.text


def test_media_is_kept_under_default_settings(experiment_id, caplog):
    info, reference = send_image(connect(experiment_id))
    media_id = reference.split("|id=")[1][:22]
    name = uuid.UUID(bytes=base64.urlsafe_b64decode(media_id + "=="))
    reply = requests.get(
        f"{os.environ['MLFLOW_TRACKING_URI']}/api/2.0/mlflow-artifacts/artifacts"
        f"/{experiment_id}/traces/{info.trace_id}/artifacts/attachments/{name}",
        headers={"authorization": f"Bearer {os.environ['MLFLOW_TRACKING_TOKEN']}"},
    )
    assert reply.content == base64.b64decode(IMAGE.split(",")[1])
    assert (info.state, info.tags["mlflow.traceName"]) == ("OK", "look")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_media_stays_in_the_span_when_uploads_are_off(experiment_id, monkeypatch):
    monkeypatch.setenv("LANGFUSE_MEDIA_UPLOAD_ENABLED", "false")
    assert send_image(connect(experiment_id))[1] == IMAGE
