import os
import time

import mlflow
import pytest
import requests
from mlflow.exceptions import MlflowException
from support import ids, search, stored

pytestmark = pytest.mark.spanloft_only


def test_archived_traces_read_as_before():
    with mlflow.start_span("answer") as root, mlflow.start_span("lookup") as child:
        child.set_outputs({"b": 1.0, "a": [2**60 + 1, None]})
    before = stored()

    mlflow.set_experiment_tag("mlflow.trace.archiveNow", "{}")
    authorization = {"Authorization": f"Bearer {os.environ['MLFLOW_TRACKING_TOKEN']}"}
    requests.post(
        f"{mlflow.get_tracking_uri()}/api/v1/archive/run", headers=authorization
    ).raise_for_status()

    for after in (stored(), search()[0]):
        assert after.info.tags["mlflow.trace.spansLocation"] == "ARCHIVE_REPO"
        assert after.data.to_dict() == before.data.to_dict()
    assert ids(search("span.name = 'lookup'")) == [root.trace_id]


OUT_OF_SCOPE = {
    "create a registered model": lambda: mlflow.MlflowClient().create_registered_model("ranker"),
    "search registered models": lambda: mlflow.search_registered_models(),
    "register a prompt": lambda: mlflow.genai.register_prompt("greeting", "Hello, {{name}}."),
    "load a prompt": lambda: mlflow.genai.load_prompt("prompts:/greeting/1"),
    "create a logged model": lambda: mlflow.create_external_model(name="agent"),
}


@pytest.mark.parametrize("call", OUT_OF_SCOPE.values(), ids=OUT_OF_SCOPE)
def test_the_rest_of_mlflow_fails_at_once(call):
    started = time.monotonic()

    with pytest.raises(MlflowException, match="stores traces only"):
        call()

    # A client that retries has waited four seconds by its third attempt.
    assert time.monotonic() - started < 3
