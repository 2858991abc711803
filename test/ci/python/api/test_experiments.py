import mlflow
from mlflow.entities import ViewType
from support import ids, log_trace, refused, search


def found(filter_string, **options):
    return [
        experiment.name
        for experiment in mlflow.search_experiments(filter_string=filter_string, **options)
    ]


def test_search(client):
    for name, team in [("shop-b", "red"), ("shop-a", "red"), ("shop-c", "blue")]:
        client.create_experiment(name, tags={"team": team})

    assert found("name LIKE 'shop-%'", order_by=["name DESC"]) == ["shop-c", "shop-b", "shop-a"]
    assert found("name ILIKE 'SHOP-%' AND tags.team = 'red'", order_by=["name"]) == [
        "shop-a",
        "shop-b",
    ]
    query = {"filter_string": "name LIKE 'shop-%'", "order_by": ["name"], "max_results": 2}
    last = client.search_experiments(**query, page_token=client.search_experiments(**query).token)
    assert [experiment.name for experiment in last] == ["shop-c"]
    assert not last.token


def test_tags(client, experiment_id):
    mlflow.set_experiment_tags({"team": "red", "stage": "trial"})
    mlflow.delete_experiment_tag("stage")

    assert client.get_experiment(experiment_id).tags == {"team": "red"}


def test_rename(client, experiment_id):
    old_name = client.get_experiment(experiment_id).name

    client.rename_experiment(experiment_id, "renamed")

    assert client.get_experiment_by_name("renamed").experiment_id == experiment_id
    assert client.get_experiment_by_name(old_name) is None
    with refused("RESOURCE_ALREADY_EXISTS"):
        client.create_experiment("renamed")


def test_delete_and_restore(client, experiment_id):
    trace_id = log_trace()
    name = client.get_experiment(experiment_id).name

    client.delete_experiment(experiment_id)

    assert client.get_experiment(experiment_id).lifecycle_stage == "deleted"
    assert found(f"name = '{name}'") == []
    assert found(f"name = '{name}'", view_type=ViewType.DELETED_ONLY) == [name]
    with refused("INVALID_PARAMETER_VALUE"):
        mlflow.set_experiment(name)

    client.restore_experiment(experiment_id)

    assert found(f"name = '{name}'") == [name]
    assert ids(search()) == [trace_id]
