import logging
import os
import sys
import uuid

import mlflow
import pytest

# pytest explains a failed assert in a helper module only if told of it before it is imported.
pytest.register_assert_rewrite("support")

from support import flush  # noqa: E402


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise OSError(f"A scenario must stay on loopback, and this looked up {arguments[0]}.")


sys.addaudithook(refuse_other_hosts)


def pytest_runtest_setup(item):
    if item.get_closest_marker("spanloft_only") and os.environ["PEER"] == "mlflow":
        pytest.skip("only Spanloft does this")


@pytest.fixture(autouse=True)
def experiment_id():
    """Each test has a new experiment, which is the active one."""
    return mlflow.set_experiment(f"scenario-{uuid.uuid4().hex}").experiment_id


@pytest.fixture(autouse=True)
def new_exporter():
    """Starts a new exporter, because the last test's flush left the old one synchronous."""
    mlflow.tracing.reset()


@pytest.fixture(autouse=True)
def no_export_fails():
    """Fails the test if an exporter logged a failure, which the test would not otherwise see.

    Exporters raise nothing, and MLflow's exporter uploads refused spans as a file instead.
    """
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    loggers = [
        logging.getLogger(name) for name in ("mlflow.tracing.export", "opentelemetry.exporter")
    ]
    for logger in loggers:
        logger.setLevel(logging.DEBUG)
        logger.addHandler(handler)
    yield
    flush()
    for logger in loggers:
        logger.removeHandler(handler)
    assert [message for message in messages if "fail" in message.lower()] == []
