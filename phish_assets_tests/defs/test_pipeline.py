"""Whole nights, through Dagster, on a small simulated chain."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import dagster as dg
import polars as pl
import pytest
from dagster._core.test_utils import create_run_for_test
from mlflow.models import get_model_info

import phish_assets
from phish_assets.chain.token_facts import KINDS
from phish_assets.cli import pipeline
from phish_assets.cli.materialize import STORE_ASSETS, dagster_instance, materialize
from phish_assets.definitions import defs
from phish_assets.defs import dead_runs, partitions
from phish_assets.defs.dead_runs import NIGHTLY_TAGS
from phish_assets.defs.features import FEATURE_TABLES
from phish_assets.defs.imports import imports, unreported_imports
from phish_assets.defs.pruning import prune_runs
from phish_assets.errors import PhishError
from phish_assets.features import papers
from phish_assets.graphs.dgl_support import NO_DGL
from phish_assets.models.behaviour import BehaviourClassifier
from phish_assets.models.registry import RECIPES
from phish_assets.store.derived_files import (
    dataset_digest,
)
from phish_assets.store.facts import read_facts
from phish_assets.store.home import Home
from phish_assets.store.landing import land, withdraw
from phish_assets.store.nights import last_night
from phish_assets.store.warehouse import query
from phish_assets.training.retraining import training_set
from phish_assets.training.tracking import Tracker, repoint_dagster_links
from phish_assets.training.training import recipe_version
from phish_assets_tests.alerts.nights import land_histories, scam
from phish_assets_tests.helpers import (
    DAY1,
    DAY2,
    DAY3,
    all_tables,
    assert_same_tables,
    metadata,
    phish,
    phish_rows,
    simulate,
    simulated_facts,
    transactions,
    tx,
)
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


def test_every_asset_is_partitioned_and_described_and_the_schedule_is_on():
    definitions = defs()
    for spec in definitions.resolve_all_asset_specs():
        assert spec.description and spec.kinds and spec.partitions_def, spec.key
    (schedule,) = definitions.get_repository_def().schedule_defs
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING


def test_the_groups_read_from_left_to_right():
    order = ["sources", "facts", "features", "graphs", "training_set", "embeddings", "models", "selection"]
    order += ["detection", "measurement", "review", "upkeep", "studies"]
    specs = {spec.key: spec for spec in defs().resolve_all_asset_specs()}
    for spec in specs.values():
        assert all(order.index(specs[dep.asset_key].group_name) <= order.index(spec.group_name) for dep in spec.deps)


def test_no_alert_waits_for_a_step_of_training():
    job = defs().resolve_job_def("nightly")
    edges = job.dependency_structure.input_to_upstream_outputs_for_node
    needed, waiting = set(), ["alerts", "alert_deliveries", "nightly_report"]
    while waiting:
        needed.add(step := waiting.pop())
        waiting += {output.node_name for outputs in edges(step).values() for output in outputs} - needed
    training = {node.name for node in defs().resolve_job_def("training").nodes}
    assert {"behaviour_model", "model_comparison"} <= training and not needed & training
    assert needed <= {node.name for node in defs().resolve_job_def("scoring").nodes}
    assert not any("dagster/priority" in node.definition.tags for node in job.nodes)


@pytest.mark.slow
def test_a_model_does_not_build_an_input_that_is_missing(home):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=1, backlog_days=20))
    with pytest.raises(PhishError, match=r"t2a2vec_model failed: The \w+_walk_embedding of 2026-03-01 are missing"):
        materialize(
            home, DAY1, [*STORE_ASSETS, "account_histories", "training_histories", "training_split", "t2a2vec_model"]
        )


def test_a_simulated_home_offers_no_date_before_its_first(home):
    assert partitions._first_date() == "2025-01-01"
    simulate(home)
    assert partitions._first_date() == str(DAY1)


@pytest.mark.slow
def test_one_run_a_night_compares_all_with_the_champion_and_a_backfill_is_not_the_newest(nights):
    home, _ = nights
    tracker, outcome = Tracker(home), materialize(home, DAY2, ["model_comparison", "champion"])
    runs = {run.data.tags["crawl_date"]: run for run in tracker.find("comparison")}
    assert len(tracker.find("comparison")) == len(runs) == 3
    run = runs[str(DAY2)]
    for asset in ("model_comparison", "champion"):
        assert metadata(outcome, asset)["mlflow"] == tracker.url(run.info.run_id, "summary.html")
        assert "**t2a2vec**, never eligible. It learns an account's era" in metadata(outcome, asset)["why"]
    assert {f"{name}.auprc" for name in [*RECIPES, "champion"]} <= run.data.metrics.keys()
    files = {file.path for file in tracker.client.list_artifacts(run.info.run_id)}
    assert files == {"curves.png", "verdicts.csv", "summary.html"}
    (bundled,), newest = tracker.find("bundled"), tracker.newest("comparison")
    assert newest.data.tags["crawl_date"] == bundled.data.tags["figures_of"] == str(DAY3)
    assert bundled.data.metrics["auprc"] == pytest.approx(newest.data.metrics["champion.auprc"], abs=1e-4)

    repoint_dagster_links(home, 4001)
    note = tracker.client.get_run(run.info.run_id).data.tags["mlflow.note.content"]
    assert f":4001/runs/{outcome.runs[0].run_id})" in note


@pytest.mark.slow
def test_the_scorecard_finds_the_planted_cases_and_charts_each_kind_over_the_nights(nights):
    home, _ = nights
    card = query(home, "FROM detector_scorecard WHERE sign IS NULL AND crawl_date = $day", day=DAY3)
    planted = ["approval_theft", "payable_lure", "address_poisoning", "hostile_delegation"]
    assert card.filter(pl.col("kind").is_in(planted))["recall"].to_list() == [1.0] * 4
    tracker = Tracker(home, "detectors")
    assert len(tracker.find("scorecard")) == 3
    charted = tracker.client.get_metric_history(tracker.newest("payment_scam").info.run_id, "precision")
    stored = query(home, "FROM detector_scorecard WHERE kind = 'payment_scam' AND sign IS NULL ORDER BY crawl_date")
    assert [point.value for point in sorted(charted, key=lambda point: point.step)] == stored["precision"].to_list()


@pytest.mark.slow
def test_alerts_are_raised_whatever_happens_to_training_or_mlflow(home, monkeypatch):
    def alerts_on(day):
        assert (home.reports / f"nightly-{day}.html").exists()
        return query(home, "SELECT count(*) FROM flagged_accounts WHERE crawl_date = $day", day=day).item()

    land(home, "export", DAY1, simulated_facts(accounts_per_day=4, backlog_days=45))
    monkeypatch.setattr(BehaviourClassifier, "fit", lambda *_: 1 / 0)
    with pytest.raises(PhishError, match="behaviour_model failed: ZeroDivisionError"):
        materialize(home, DAY1, models=["behaviour"])
    tracker = Tracker(home)
    assert alerts_on(DAY1) > 0 and last_night(home).status == "finished"
    assert not any(tracker.find(name) for name in RECIPES)  # and so no other model was trained
    tracker.client.delete_experiment(tracker.experiment_id)
    with pytest.raises(PhishError, match="experiment phish-nightly has been deleted"):
        materialize(home, DAY2, models=["behaviour"])
    assert alerts_on(DAY2) == alerts_on(DAY1)
    assert last_night(home).status == "failed" and "has been deleted" in last_night(home).problem


@pytest.mark.slow
def test_without_dgl_the_rest_trains_and_the_bundled_model_scores(home, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['dgl'] = None\n")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    land(home, "export", DAY1, simulated_facts(accounts_per_day=4, backlog_days=45))
    assert phish("run", "--date", DAY1, PYTHONPATH=path).stderr.count(NO_DGL) == 1
    assert set(query(home, "FROM model_comparison")["model"]) == {"behaviour", "t2a2vec", "champion"}
    assert query(home, "SELECT DISTINCT model FROM scores").item().startswith("bundled")


@pytest.mark.slow
def test_later_dates_change_nothing_of_an_earlier_one(nights):
    home, first = nights
    now = all_tables(home)
    assert now["transaction_versions"].height > first["transaction_versions"].height
    materialize(home, DAY1)
    assert_same_tables(all_tables(home), now)
    for table in ("account_features", "model_comparison", "scores"):
        assert now[table].filter(crawl_date=DAY1).equals(first[table])


@pytest.mark.slow
def test_three_dates_at_once_give_the_same_store_as_one_by_one(nights, home):
    simulate(home)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda day: phish("run", "--date", day, "--model", "behaviour"), (DAY3, DAY1, DAY2)))
    ours, theirs = all_tables(home), all_tables(nights[0])
    for tables in (ours, theirs):
        for name in ("audits", "model_comparison"):  # the other home trained every model
            tables[name] = tables[name].filter(model="behaviour")
    assert_same_tables(ours, theirs)


@pytest.mark.slow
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
        assert run.data.tags["code_version"] == recipe_version(name)
        assert "curves.png" in [file.path for file in tracker.client.list_artifacts(run.info.run_id)]
        assert get_model_info(run.data.tags["model_uri"]).saved_input_example_info["type"] == "dataframe"
        assert tracker.load_model(run.data.tags["model_uri"]).name == name
        with dagster_instance(home) as instance:
            records = instance.fetch_materializations(dg.AssetKey(f"{name}_model"), 10).records
            assert instance.get_run_by_id(run.data.tags["dagster_run_id"]).tags.items() >= NIGHTLY_TAGS.items()
        (made,) = (record for record in records if record.run_id == run.data.tags["dagster_run_id"])
        assert made.asset_materialization.metadata["mlflow"].value == tracker.url(run.info.run_id)


HISTORIES = """
    SELECT address AS account, transactions.* EXCLUDE (crawl_date)
    FROM transactions JOIN coverage ON address IN (from_address, to_address, created_address) AND block_time <= until
"""


@pytest.mark.slow
def test_the_asset_the_cli_python_and_the_served_model_agree(nights, tmp_path):
    home, _ = nights
    columns = ["address", "score", "verdict", "transactions", "reasons", "model", "kinds"]
    stored = query(home, "FROM scores WHERE crawl_date = $day ORDER BY address", day=DAY3).select(columns)
    rows = query(home, HISTORIES)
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
    scored = {name: scores.select(columns).sort("address") for name, scores in others.items()}
    assert scored["store"].equals(stored)
    assert scored["python"].equals(scored["file"]) and scored["served"].equals(scored["file"])
    # Only the store also knows tokens, calls and lists, and so the other kinds and the payments in tokens.
    stored, alone = stored.filter(pl.col("transactions") > 0), scored["file"]
    assert alone["address", "transactions", "model"].equals(stored["address", "transactions", "model"])
    plain = (stored["kinds"].list.concat(alone["kinds"])).list.set_difference(["payment_scam"]).list.len() == 0
    others_only = read_facts(home, DAY3, kinds=["token_transfers", "internal_transfers", "approvals", "call_actions"])
    parties = pl.concat(rows[party] for kind, rows in others_only.items() for party in KINDS[kind].parties)
    with_tokens = rows.join(others_only["token_transfers"], on="hash", how="semi")["account"]
    plain &= ~stored["address"].is_in(pl.concat([parties, with_tokens]).drop_nulls().implode())
    assert alone.filter(plain)["verdict"].n_unique() == 3
    assert alone.filter(plain).drop("score").to_dicts() == stored.filter(plain).drop("score").to_dicts()
    # The home's labels move the scale of scores, so those are equal where the files are scored in that home.
    at_home = pl.DataFrame(phish_rows("score", "--transactions", tmp_path / "rows.parquet", PHISH_HOME=str(home.root)))
    assert at_home.sort("address").filter(plain)["score"].to_list() == stored.filter(plain)["score"].to_list()


@pytest.mark.slow
def test_a_nightly_model_can_be_chosen_by_name(nights):
    scores = phish_rows("score", "--model", "t2a2vec", PHISH_HOME=str(nights[0].root))
    assert {row["model"].split("-")[0] for row in scores} == {"t2a2vec"}


@pytest.mark.slow
def test_real_data_never_lands_in_a_simulated_home(nights):
    with pytest.raises(PhishError, match="holds simulated data"):
        land(nights[0], "export", DAY3, simulated_facts())


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_store_past_the_training_limit_is_sampled_and_says_so(home, monkeypatch):
    monkeypatch.setenv("PHISH_TRAINING_ROWS", "1000")
    land(home, "export", DAY1, simulated_facts())
    assets = [*STORE_ASSETS, "account_histories", "training_histories"]
    assert "a sample of at most 1,000" in metadata(materialize(home, DAY1, assets), "training_histories")["notice"]
    assert 900 < training_set(home, DAY1).histories.height <= 1000


@pytest.mark.slow
def test_too_little_data_is_said_plainly_and_accounts_are_still_scored(home):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=1, backlog_days=20))
    assert "Too little data to train" in phish("run", "--date", DAY1).stderr
    assert query(home, "SELECT count(*) FROM scores").item() == query(home, "SELECT count(*) FROM coverage").item() > 0


@pytest.mark.slow
def test_a_feature_that_is_not_finite_blocks_the_models(home, monkeypatch):
    land(home, "export", DAY1, simulated_facts(accounts_per_day=1, backlog_days=20))
    sound = papers.account_features
    monkeypatch.setitem(FEATURE_TABLES, "account_features", lambda data: sound(data).with_columns(balance=float("inf")))
    assets = [*STORE_ASSETS, "account_histories", "account_features", "t2a2vec_model"]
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


def test_only_our_own_old_runs_that_were_done_again_are_pruned(home):
    with dagster_instance(home) as instance:

        def ran(day, status="SUCCESS", tags=NIGHTLY_TAGS):
            tags = tags | {"dagster/partition": str(day)}
            return create_run_for_test(instance, "scoring", status=dg.DagsterRunStatus[status], tags=tags).run_id

        runs = [ran(DAY1, tags={}), ran(DAY1), ran(DAY1), ran(DAY2), ran(DAY2, "FAILURE")]
        assert prune_runs(instance, before=datetime.now(UTC) - timedelta(days=1)) == 0
        assert prune_runs(instance, before=datetime.now(UTC) + timedelta(days=1)) == 1
        assert [instance.has_run(run) for run in runs] == [True, False, True, True, True]


def test_an_import_and_its_withdrawal_show_once_and_only_new_facts_change_a_data_version(home):
    def versions():
        made = materialize(home, DAY1, ["transactions", "approvals"]).materializations
        return [made[name].tags["dagster/data_version"] for name in ("transactions", "approvals")]

    before, about = versions(), {"import": {"paths": ["a.csv"]}}
    batch = land(home, "export", DAY1, {"transactions": transactions([tx(1, 2, 1, 0)])}, about)
    assert [old == new for old, new in zip(before, versions(), strict=True)] == [False, True]
    with dagster_instance(home) as instance:
        assert instance.get_materialized_partitions(imports.key) == {str(DAY1)}
        assert unreported_imports(home, instance) == []
        withdraw(home, batch)
        assert [event.metadata["imports"].value for event in unreported_imports(home, instance)] == [0]


def test_a_step_that_calls_a_service_is_tried_again_unless_only_the_user_can_help(home, monkeypatch):
    errors = [PhishError("The key is wrong."), ConnectionError("reset")]

    def flaky(*_):
        raise errors.pop()

    monkeypatch.setattr("phish_assets.alerts.webhook.deliver", flaky)
    with pytest.raises(PhishError, match=r"^alert_deliveries failed: The key is wrong\.$"):
        materialize(home, DAY1, ["alert_deliveries"])
    assert not errors


def test_a_range_runs_in_order_and_goes_on_past_a_date_that_fails(monkeypatch):
    def night(home, day, models):
        ran.append(day)
        if day == DAY2:
            raise PhishError("scores failed: no space")

    ran = []
    monkeypatch.setattr("phish_assets.cli.materialize.materialize", night)
    with pytest.raises(PhishError, match=f"1 of 3 dates failed.\n{DAY2}: scores failed"):
        pipeline.run(first=str(DAY1), last=str(DAY3))
    assert ran == [DAY1, DAY2, DAY3]
    for wrong in ({"first": DAY2, "last": DAY1}, {"last": DAY1}, {"first": DAY1, "date": DAY1}):
        with pytest.raises(PhishError, match="--from"):
            pipeline.run(**{name: str(day) for name, day in wrong.items()})


@pytest.mark.parametrize(
    ("day", "cause"), [("3/1/2026", "YYYY-MM-DD"), ("2999-01-01", "future"), ("2001-01-01", "FIRST_DATE")]
)
def test_a_bad_date_is_named(day, cause):
    with pytest.raises(PhishError, match=cause):
        pipeline.run(date=day)
