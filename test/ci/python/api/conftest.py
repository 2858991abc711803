import pytest
from mlflow import MlflowClient


@pytest.fixture
def client():
    return MlflowClient()
