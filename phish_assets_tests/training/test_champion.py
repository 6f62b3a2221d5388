"""The registry and tracking, against a real MLflow."""

import polars as pl
import pytest

from phish_assets.detectors.scoring import chosen_model
from phish_assets.errors import PhishError
from phish_assets.models.behaviour import BehaviourDetector
from phish_assets.store.dataset import Dataset
from phish_assets.training.audits import AUDIT_COLUMNS
from phish_assets.training.champion import ALIAS, REGISTERED_MODEL, decide, promotion_blockers, roll_back
from phish_assets.training.runs import train_and_track
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, simulated_dataset
from phish_assets_tests.servers import free_port, running

TAGS = {"crawl_date": str(DAY2), "dagster_run_url": "none"}


def audited(passed, model="behaviour"):
    return pl.DataFrame([("shuffled_labels", model, passed, 0.0, 0.0, "It peeks.")], AUDIT_COLUMNS, orient="row")


@pytest.fixture
def tracking_server(monkeypatch, tmp_path):
    """A server checks more than the database that the other tests use."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = ["mlflow", "server", "--workers", 1, "--port", port, "--backend-store-uri", f"sqlite:///{tmp_path}/db"]
    with running(command, [f"{url}/health"], MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        yield


def test_promotion_needs_audits_and_a_gain_and_a_rollback_sticks(home, tracking_server, tmp_path):
    # With the labels swapped the bundled model is wrong on nearly all, so any candidate beats it.
    simulated = simulated_dataset(accounts_per_day=40)
    swapped = pl.col("label").replace({"phishing": "normal", "normal": "phishing"})
    data, tracker = Dataset(simulated.accounts.with_columns(swapped), simulated.histories), Tracker(home)
    bundled = chosen_model(home)
    candidate = train_and_track(tracker, "behaviour", data, TAGS)[0].data.tags["model_version"]

    def alias():
        return tracker.client.get_model_version_by_alias(REGISTERED_MODEL, ALIAS).tags["model_version"]

    refused = decide(tracker, data, audited(False), DAY2, TAGS)
    assert (refused.version, alias()) == (bundled.version,) * 2
    assert "It peeks." in refused.why
    assert "has not been audited" in decide(tracker, data, audited(True, "blend"), DAY2, TAGS).why
    assert not decide(tracker, data, audited(True), DAY1, TAGS).promoted  # a backfill moves nothing

    assert decide(tracker, data, audited(True), DAY2, TAGS).promoted
    champion = chosen_model(home)
    assert alias() == champion.version == candidate
    assert decide(tracker, data, audited(True), DAY1, TAGS).version == bundled.version
    assert "is no clear gain" in promotion_blockers(data, audited(True), champion, champion)[1][0]
    assert (
        "needs 100 held-out accounts" in promotion_blockers(simulated_dataset(), audited(True), champion, bundled)[1][0]
    )

    assert roll_back(tracker) == (candidate, bundled.version)
    assert (
        decide(tracker, data, audited(True), DAY3, TAGS).version
        == alias()
        == chosen_model(home).version
        == bundled.version
    )
    with pytest.raises(PhishError, match="nothing to roll back"):
        roll_back(tracker)

    train_and_track(tracker, "behaviour", simulated_dataset(), TAGS)
    models = len(list(tmp_path.glob("mlartifacts/**/trees.txt")))
    assert tracker.prune_models("behaviour", keep=0) == 1  # and not the former champion
    assert len(list(tmp_path.glob("mlartifacts/**/trees.txt"))) == models - 1


def test_a_run_that_fails_or_is_killed_ends_as_failed(home, monkeypatch):
    tracker = Tracker(home)
    tracker.client.create_run(tracker.experiment_id, tags={"phish.name": "behaviour", "phish.home": str(home.root)})
    monkeypatch.setattr(BehaviourDetector, "save", lambda self, folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_and_track(tracker, "behaviour", simulated_dataset(), TAGS)
    assert [run.info.status for run in tracker.client.search_runs([tracker.experiment_id])] == ["FAILED"] * 2
