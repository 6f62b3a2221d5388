"""One real Dagster daemon, which takes requests as its UI sends them, and an MLflow server in place of the file.

The tests tell one story, a date each, and so run in this order.
"""

import os
import signal
from datetime import timedelta

import dagster as dg
import httpx
import pytest

from phish_assets.cli.materialize import dagster_instance
from phish_assets.clock import now
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.nights import last_night
from phish_assets.store.warehouse import query
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, simulated_facts
from phish_assets_tests.servers import eventually, free_port, running

pytestmark = pytest.mark.slow
MODULE = "phish_assets_tests.defs.rigged"
REPOSITORY = {"repositoryLocationName": MODULE, "repositoryName": "__repository__"}


class Deployment:
    def __init__(self, home, instance, url):
        self.home, self.instance, self.url = home, instance, url

    def ask(self, text, **variables):
        answer = httpx.post(f"{self.url}/graphql", json={"query": text, "variables": variables}, timeout=120).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def backfill(self, day, **target):
        text = """mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) {
            ... on LaunchBackfillSuccess { backfillId } ... on PythonError { message } } }"""
        return self.ask(text, p={"partitionNames": [str(day)], **target})["backfillId"]

    def materializable(self):
        nodes = self.ask("{ assetNodes { isMaterializable assetKey { path } } }")
        return [node["assetKey"] for node in nodes if node["isMaterializable"]]

    def launch(self, job, day, config=None, **selection):
        text = """mutation($p: ExecutionParams!) { launchRun(executionParams: $p) {
            __typename ... on LaunchRunSuccess { run { id } } ... on PythonError { message } } }"""
        parameters = {
            "selector": {**REPOSITORY, "jobName": job, **selection},
            "runConfigData": config or {},
            "executionMetadata": {"tags": [{"key": "dagster/partition", "value": str(day)}]},
        }
        return self.ask(text, p=parameters)["run"]["id"]

    def finished(self, **which):
        def runs():
            found = self.instance.get_runs(dg.RunsFilter(**which))
            return all(run.is_finished for run in found) and found

        return eventually(runs, seconds=400)

    def made(self, run):
        events = self.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION)
        return {event.asset_materialization.asset_key.to_user_string() for event in events}

    def models(self, day):
        return query(self.home, "SELECT DISTINCT model FROM scores WHERE crawl_date = $day", day=day)["model"].to_list()


@pytest.fixture(scope="module")
def dagster(tmp_path_factory):
    folder, mlflow_port, port = tmp_path_factory.mktemp("daemon"), free_port(), free_port()
    home = Home(folder / "home", mlflow_server=f"http://127.0.0.1:{mlflow_port}")
    about = {"import": {"paths": ["export.csv"]}}
    land(home, "export", DAY1, simulated_facts(accounts_per_day=4, backlog_days=45), about)
    mlflow = ["mlflow", "server", "--workers", 1, "--port", mlflow_port, "--artifacts-destination", folder / "files"]
    mlflow += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    environment = {
        "PHISH_HOME": str(home.root),
        "DAGSTER_HOME": str(home.dagster),
        "MLFLOW_TRACKING_URI": home.mlflow_server,
        "PHISH_SCHEDULE_TIME": f"{now() - timedelta(hours=1):%H:%M}",
        "PYTHONPATH": os.pathsep.join([__file__.rsplit("/", 3)[0], os.environ.get("PYTHONPATH", "")]),
    }
    with (
        dagster_instance(home) as instance,
        running(mlflow, [f"{home.mlflow_server}/health"], MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"),
        running(
            ["dagster", "dev", "-m", MODULE, "-p", port, "--log-level", "error"],
            [url := f"http://127.0.0.1:{port}"],
            **environment,
        ),
    ):
        yield Deployment(home, instance, url)


@pytest.fixture(scope="module")
def backfills(dagster):
    """The runs of an asset backfill and of a job backfill, started together: the daemon is slow to look."""
    job = {"partitionSetName": "nightly_partition_set", "repositorySelector": REPOSITORY}
    ids = dagster.backfill(DAY1, assetSelection=dagster.materializable()), dagster.backfill(DAY2, selector=job)
    return [dagster.finished(tags={"dagster/backfill": id}) for id in ids]


def test_materialize_all_fills_a_date_that_never_ran_and_runs_no_study(dagster, backfills):
    (run,), keys = backfills[0], dagster.materializable()
    assert run.is_success
    assert dagster.made(run) == {key["path"][0] for key in keys} >= {"champion", "alerts", "model_comparison"}
    assert not dagster.made(run) & {"evaluation", "atgraph_study", "t2a2vec_study"}
    assert dagster.instance.get_materialized_partitions(dg.AssetKey("imports")) == {str(DAY1)}


def test_a_job_backfill_fills_another_and_tracks_it_on_the_server(dagster, backfills):
    (run,) = backfills[1]
    assert run.is_success
    assert dagster.made(run) >= {"champion", "alerts", "model_comparison", "detector_scorecard"}
    assert Tracker(dagster.home, "detectors").newest("scorecard").data.tags["crawl_date"] == str(DAY2)
    assert not dagster.home.mlflow_database.exists()


def test_training_that_is_killed_costs_no_alert(dagster):
    (dagster.home.root / "hang").touch()
    scoring = dagster.launch("scoring", DAY3)
    eventually((dagster.home.root / "hanging").exists, seconds=400)
    (training,) = dagster.instance.get_runs(dg.RunsFilter(job_name="training"))
    (started,) = dagster.instance.all_logs(training.run_id, of_type=dg.DagsterEventType.RUN_START)
    os.kill(started.dagster_event.pid, signal.SIGKILL)
    assert dagster.finished(job_name="training")[0].status == dg.DagsterRunStatus.FAILURE
    assert dagster.instance.get_run_by_id(scoring).is_success
    assert query(dagster.home, "FROM flagged_accounts WHERE crawl_date = $day", day=DAY3).height
    assert last_night(dagster.home).status == "finished"


def test_a_promotion_scores_its_date_again(dagster, backfills):
    assert [model.split("-")[0] for model in dagster.models(DAY3)] == ["bundled"]
    (dagster.home.root / "win").touch()
    dagster.launch("training", DAY3)
    (run,) = dagster.finished(job_name="rescoring", tags={"dagster/partition": str(DAY3)})
    assert run.is_success
    assert [[model.split("-")[0] for model in dagster.models(day)] for day in (DAY2, DAY3)] == [
        ["bundled"],
        ["behaviour"],
    ]
    changed = query(dagster.home, "SELECT DISTINCT kind FROM detector_changes WHERE crawl_date = $day", day=DAY3)
    assert changed["kind"].to_list() == ["payment_scam"]


def test_steps_may_run_in_processes_of_their_own(dagster):
    before = query(dagster.home, "FROM scores ORDER BY ALL")
    steps = ["scores", "blocklist"]
    config = {"execution": {"config": {"multiprocess": {"max_concurrent": 2}}}}
    id = dagster.launch("scoring", DAY3, config, assetSelection=[{"path": [name]} for name in steps])
    assert dagster.finished(run_ids=[id])[0].is_success
    done = dagster.instance.all_logs(id, of_type=dg.DagsterEventType.STEP_SUCCESS)
    assert len({event.dagster_event.pid for event in done}) == len(steps)
    assert query(dagster.home, "FROM scores ORDER BY ALL").equals(before)


def test_the_backfills_end_as_successes(dagster, backfills):
    eventually(lambda: {one.status.value for one in dagster.instance.get_backfills()} == {"COMPLETED_SUCCESS"})
