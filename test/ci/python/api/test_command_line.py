import json
import shlex

import mlflow
from click.testing import CliRunner
from mlflow.cli import cli
from support import ids, log_trace, search, stored


def run(command):
    """The `mlflow` program's own entry point, without two seconds of imports for each command."""
    result = CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_search_and_get(experiment_id):
    wanted, other = log_trace("wanted"), log_trace("other")

    table = run(f"traces search --experiment-id {experiment_id}")
    found = json.loads(
        run(f"""traces search -x {experiment_id} --filter-string "name = 'wanted'" --output json""")
    )
    trace = json.loads(run(f"traces get --trace-id {wanted}"))

    assert wanted in table and other in table
    assert [each["info"]["trace_id"] for each in found["traces"]] == [wanted]
    assert [span["name"] for span in trace["data"]["spans"]] == ["wanted"]


def test_tag_and_feedback():
    trace_id = log_trace()

    run(f"traces set-tag --trace-id {trace_id} --key reviewed --value yes")
    run(
        f"traces log-feedback --trace-id {trace_id} --name score --value 0.5"
        " --source-type HUMAN --source-id ada"
    )

    info = stored(trace_id).info
    assert info.tags["reviewed"] == "yes"
    assert [(each.name, each.value, each.source.source_id) for each in info.assessments] == [
        ("score", 0.5, "ada")
    ]


def test_delete(experiment_id):
    doomed, kept = log_trace(), log_trace()

    run(f"traces delete --experiment-id {experiment_id} --trace-ids {doomed}")

    assert ids(search()) == [kept]


def test_archival_retention(experiment_id):
    run(f"experiments update --experiment-id {experiment_id} --trace-archival-retention 12h")

    retention = mlflow.get_experiment(experiment_id).tags["mlflow.trace.archivalRetention"]
    assert json.loads(retention) == {"type": "duration", "value": "12h"}

    run(f"experiments update --experiment-id {experiment_id} --clear-trace-archival-retention")

    assert mlflow.get_experiment(experiment_id).tags == {}
