import base64

import mlflow
import pytest
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.tracing.attachments import Attachment
from support import search, stored

VALUES = {
    "whole float": 1.0,
    "big integer": 2**60 + 1,
    "negative": -(2**63),
    "not a number": float("nan"),
    "infinite": float("inf"),
    "nothing": None,
    "boolean": False,
    "digits": "12",
    "text": 'Größe "日本"\n🙂',
    "key order": {"b": 1, "10": 2, "a": 3, "2": 4},
    "nested": {"rows": [{"cells": [1, 2.0, None, "x"]}], "empty": [[], {}, ""]},
}


@pytest.mark.parametrize("read", [stored, lambda: search()[0]], ids=["get", "search"])
def test_values_keep_their_types(read):
    with mlflow.start_span("typed") as span:
        span.set_inputs(VALUES)
        span.set_outputs(list(VALUES.values()))
        span.set_attributes(VALUES)

    [span] = read().data.spans
    # Unlike ==, repr tells 1.0 from 1, sees the order of keys and finds NaN equal to itself.
    assert repr(span.inputs) == repr(VALUES)
    assert repr(span.outputs) == repr(list(VALUES.values()))
    assert repr({key: span.attributes[key] for key in VALUES}) == repr(VALUES)


def test_attachments():
    image, sound = bytes(range(256)) * 40, b"RIFF\x00\xff"
    with mlflow.start_span("describe") as span:
        span.set_inputs({"image": f"data:image/png;base64,{base64.b64encode(image).decode()}"})
        span.set_outputs({"sound": Attachment(content_type="audio/wav", content_bytes=sound)})

    trace = stored()
    [span] = trace.data.spans
    references = [
        Attachment.parse_ref(span.inputs["image"]),
        Attachment.parse_ref(span.outputs["sound"]),
    ]
    assert [reference["content_type"] for reference in references] == ["image/png", "audio/wav"]
    files = get_artifact_repository(trace.info.tags["mlflow.artifactLocation"])
    assert [files.download_trace_attachment(each["attachment_id"]) for each in references] == [
        image,
        sound,
    ]
