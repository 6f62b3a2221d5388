"""Whole nights, through Dagster, on a small simulated chain."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import dagster as dg
import polars as pl
import pytest
from dagster._core.test_utils import create_run_for_test

import phish_assets
from phish_assets.cli.materialize import dagster_instance, materialize
from phish_assets.definitions import defs
from phish_assets.defs import dead_runs
from phish_assets.defs.schedules import NIGHTLY_TAGS
from phish_assets.errors import PhishError
from phish_assets.features import papers
from phish_assets.models.registry import RECIPES
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.histories import read_transactions
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.warehouse import query
from phish_assets.training.retraining import training_set
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import (
    DAY1,
    DAY2,
    DAY3,
    all_tables,
    assert_same_tables,
    phish,
    phish_rows,
    simulate,
    simulated_facts,
)
from phish_assets_tests.review.nights import land_histories, scam
from phish_assets_tests.servers import served_model


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """A home in which three dates ran one by one, and its tables after the first."""
    home = simulate(Home(tmp_path_factory.mktemp("nights")))
    materialize(home, DAY1)
    first = all_tables(home)
    for day in (DAY2, DAY3):
        materialize(home, day)
    return home, first


def metadata(outcome, asset):
    return {name: entry.value for name, entry in outcome.asset_materializations_for_node(asset)[0].metadata.items()}


def test_every_asset_is_partitioned_and_described_and_the_schedule_is_on():
    definitions = defs()
    for spec in definitions.resolve_all_asset_specs():
        assert spec.description and spec.kinds and spec.partitions_def, spec.key
    (schedule,) = definitions.get_repository_def().schedule_defs
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING


def test_later_dates_change_nothing_of_an_earlier_one(nights):
    home, first = nights
    now = all_tables(home)
    assert now["transaction_versions"].height > first["transaction_versions"].height
    materialize(home, DAY1)
    assert_same_tables(all_tables(home), now)
    for table in ("account_features", "model_comparison", "scores"):
        assert now[table].filter(crawl_date=DAY1).equals(first[table])


def test_three_dates_at_once_give_the_same_store_as_one_by_one(nights, home):
    simulate(home)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda day: phish("run", "--date", day), (DAY3, DAY1, DAY2)))
    assert_same_tables(all_tables(home), all_tables(nights[0]))


def test_runs_hold_their_evidence_and_link_to_dagster_both_ways(nights):
    home, _ = nights
    tracker = Tracker(home)
    for name in RECIPES:
        (run,) = (run for run in tracker.find(name) if run.data.tags["crawl_date"] == str(DAY1))
        assert {"accuracy", "precision", "recall", "f1", "auroc", "auprc"} <= run.data.metrics.keys()
        assert run.data.metrics["auroc"] > 0.7
        assert (run.data.params["seed"], run.data.params["dataset_digest"]) == (
            "0",
            dataset_digest(training_set(home, DAY1)),
        )
        assert "curves.png" in [file.path for file in tracker.client.list_artifacts(run.info.run_id)]
        assert tracker.load_model(run.data.tags["model_uri"]).name == name
        with dagster_instance(home) as instance:
            records = instance.fetch_materializations(dg.AssetKey(f"{name}_model"), 10).records
            assert instance.get_run_by_id(run.data.tags["dagster_run_id"]).tags.items() >= NIGHTLY_TAGS.items()
        (made,) = (record for record in records if record.run_id == run.data.tags["dagster_run_id"])
        assert made.asset_materialization.metadata["mlflow"].value.endswith(run.info.run_id)


def test_the_asset_the_cli_python_and_the_served_model_agree(nights, tmp_path):
    home, _ = nights
    columns = ["address", "score", "verdict", "transactions", "reasons", "model"]
    stored = query(home, "FROM scores WHERE crawl_date = $day ORDER BY address", day=DAY3).select(columns)
    rows = read_transactions(home, DAY3)
    rows.write_parquet(tmp_path / "rows.parquet")
    with served_model(home) as post:
        served = post(rows.cast(pl.String).to_dicts())
        assert served.status_code == 200, served.text
        refused = post([{"colour": "red"}])
        assert (refused.status_code, "colour" in refused.text) == (400, True)
    others = {
        "store": pl.DataFrame(phish_rows("score", PHISH_HOME=str(home.root))),
        "file": pl.DataFrame(phish_rows("score", "--transactions", tmp_path / "rows.parquet")),
        "python": phish_assets.score(rows),
        "served": pl.DataFrame(served.json()["predictions"]),
    }
    assert stored["verdict"].n_unique() == 3
    for name, scores in others.items():
        assert scores.select(columns).sort("address").equals(stored), name


def test_a_nightly_model_can_be_chosen_by_name(nights):
    scores = phish_rows("score", "--model", "t2a2vec", PHISH_HOME=str(nights[0].root))
    assert {row["model"].split("-")[0] for row in scores} == {"t2a2vec"}


def test_real_data_never_lands_in_a_simulated_home(nights):
    with pytest.raises(PhishError, match="holds simulated data"):
        land(nights[0], "export", DAY3, simulated_facts())


def test_new_rows_are_scored_with_the_last_models_and_old_models_are_pruned(home):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=4, backlog_days=45))
    first = materialize(home, DAY1)
    land_histories(home, DAY2, {1: scam(1)})
    second = materialize(home, DAY2)
    assert metadata(second, "account_histories")["histories written"] == 1
    assert metadata(second, "scores")["dagster/row_count"] == metadata(first, "scores")["dagster/row_count"] + 1
    tracker = Tracker(home)
    for name in RECIPES:
        assert metadata(second, f"{name}_model")["status"] == f"reused from {DAY1}"
        assert metadata(second, f"{name}_model")["mlflow"] == metadata(first, f"{name}_model")["mlflow"]
        assert len(tracker.find(name)) == 1

    assert [tracker.prune_models(name, keep) for name, keep in [("t2a2vec", 1), ("bundled", 0)]] == [0, 0]
    assert list(home.artifacts.rglob("embedding.parquet"))
    assert tracker.prune_models("t2a2vec", keep=0) == 1
    assert not list(home.artifacts.rglob("embedding.parquet"))
    assert metadata(materialize(home, DAY2), "t2a2vec_model")["status"] == "trained"


def test_a_store_past_the_training_limit_is_sampled_and_says_so(home, monkeypatch):
    monkeypatch.setenv("PHISH_TRAINING_ROWS", "1000")
    land(home, "export", DAY1, simulated_facts())
    assets = ["labeled_accounts", "transactions", "account_histories", "training_histories"]
    assert "a sample of at most 1,000" in metadata(materialize(home, DAY1, assets), "training_histories")["notice"]
    assert 900 < training_set(home, DAY1).histories.height <= 1000


def test_too_little_data_is_said_plainly_and_accounts_are_still_scored(home):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=1, backlog_days=20))
    assert "Too little data to train" in phish("run", "--date", DAY1).stderr
    assert query(home, "SELECT count(*) FROM scores").item() == query(home, "SELECT count(*) FROM coverage").item() > 0


def test_a_feature_that_is_not_finite_blocks_the_models(home, monkeypatch):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=1, backlog_days=20))
    sound = papers.account_features
    monkeypatch.setattr(papers, "account_features", lambda data: sound(data).with_columns(balance=float("inf")))
    assets = ["labeled_accounts", "transactions", "account_histories", "account_features", "t2a2vec_model"]
    with pytest.raises(PhishError, match="account_features failed"):
        materialize(home, DAY1, assets)
    with dagster_instance(home) as instance:
        assert instance.get_latest_materialization_event(dg.AssetKey("t2a2vec_model")) is None


def test_a_run_is_ended_only_if_it_is_ours_and_its_process_is_gone(home, monkeypatch):
    def statuses():
        dead_runs.dead_runs(dg.build_sensor_context(instance))
        return [instance.get_run_by_id(run.run_id).status.value for run in runs]

    with dagster_instance(home) as instance:
        started = partial(create_run_for_test, instance, status=dg.DagsterRunStatus.STARTED)
        runs = alive, dead, _unclaimed, _foreign = [started(tags=tags) for tags in [NIGHTLY_TAGS, {}, NIGHTLY_TAGS, {}]]
        dead_runs.claim_run(instance, alive.run_id)
        dead_runs.run_lock(instance, dead.run_id).touch()
        assert statuses() == ["STARTED", "FAILURE", "STARTED", "STARTED"]
        monkeypatch.setattr(dead_runs, "TIME_TO_START", timedelta(minutes=-1))
        assert statuses() == ["STARTED", "FAILURE", "FAILURE", "STARTED"]


def test_only_our_own_old_runs_are_pruned(home, monkeypatch):
    with dagster_instance(home) as instance:
        ours, foreign = (create_run_for_test(instance, job_name="nightly", tags=tags) for tags in (NIGHTLY_TAGS, {}))
        assert metadata(materialize(home, DAY1, ["pruned_home"]), "pruned_home")["runs"] == 0
        monkeypatch.setattr("phish_assets.defs.pruning.timedelta", lambda days: timedelta(days=-1))
        materialize(home, DAY1, ["pruned_home"])
        assert [instance.has_run(run.run_id) for run in (ours, foreign)] == [False, True]


@pytest.mark.parametrize(
    ("day", "cause"), [("3/1/2026", "YYYY-MM-DD"), ("2999-01-01", "future"), ("2001-01-01", "FIRST_DATE")]
)
def test_a_bad_date_is_named(day, cause):
    assert cause in phish("run", "--date", day, succeeds=False).stderr
