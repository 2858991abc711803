import mlflow
from support import ids, log_trace, search


def test_parameters_metrics_and_tags(experiment_id):
    with mlflow.start_run(run_name="trial", tags={"draft": "yes"}) as active:
        mlflow.log_param("model", "small")
        mlflow.log_params({"temperature": 0.5})
        mlflow.log_metric("loss", 0.25, step=2)
        mlflow.log_metric("loss", 0.75, step=1)
        mlflow.log_metrics({"accuracy": 1.0})
        mlflow.set_tag("owner", "ada")
        mlflow.delete_tag("draft")

    run = mlflow.get_run(active.info.run_id)
    assert (run.info.run_name, run.info.status, run.info.experiment_id) == (
        "trial",
        "FINISHED",
        experiment_id,
    )
    assert run.info.start_time <= run.info.end_time
    assert run.data.params == {"model": "small", "temperature": "0.5"}
    assert run.data.metrics == {"loss": 0.25, "accuracy": 1.0}
    assert {
        key: value for key, value in run.data.tags.items() if not key.startswith("mlflow.")
    } == {"owner": "ada"}


def test_resume():
    with mlflow.start_run() as first:
        pass

    with mlflow.start_run(run_id=first.info.run_id) as resumed:
        assert (resumed.info.status, resumed.info.run_name) == ("RUNNING", first.info.run_name)


def test_search():
    for name, model, accuracy in [("a", "small", 0.5), ("b", "large", 0.75), ("c", "small", 0.25)]:
        with mlflow.start_run(run_name=name, tags={"label": name.upper()}):
            mlflow.log_param("model", model)
            mlflow.log_metric("accuracy", accuracy)

    def found(filter_string="", **options):
        return [
            run.info.run_name
            for run in mlflow.search_runs(
                filter_string=filter_string, output_format="list", **options
            )
        ]

    assert found() == ["c", "b", "a"]
    assert found(order_by=["metrics.accuracy DESC"]) == ["b", "a", "c"]
    assert found("params.model = 'small' AND metrics.accuracy > 0.3") == ["a"]
    assert found("tags.label = 'B' AND attributes.status = 'FINISHED'") == ["b"]


def test_artifacts(client):
    settings = {"threshold": 1.0, "seed": 2**60 + 1}
    with mlflow.start_run() as run:
        mlflow.log_dict(settings, "config/settings.json")
        mlflow.log_text("Größe", "notes.txt")

    def listed(path=None):
        return [(file.path, file.is_dir) for file in client.list_artifacts(run.info.run_id, path)]

    assert repr(
        mlflow.artifacts.load_dict(f"{run.info.artifact_uri}/config/settings.json")
    ) == repr(settings)
    assert mlflow.artifacts.load_text(f"runs:/{run.info.run_id}/notes.txt") == "Größe"
    assert listed() == [("config", True), ("notes.txt", False)]
    assert listed("config") == [("config/settings.json", False)]


def test_a_run_has_the_traces_made_in_it_and_those_linked_to_it(client):
    linked, _unrelated = log_trace(), log_trace()
    with mlflow.start_run() as run:
        inside = log_trace()

    client.link_traces_to_run([linked], run.info.run_id)

    assert ids(search(run_id=run.info.run_id)) == [inside, linked]
