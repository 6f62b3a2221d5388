"""The registry and tracking, against a real MLflow."""

import shutil
import sys
from dataclasses import replace

import mlflow
import polars as pl
import pytest

from phish_assets.engine.choosing import chosen_model
from phish_assets.errors import PhishError
from phish_assets.models.behaviour import BehaviourClassifier
from phish_assets.models.package import BUNDLED, Model
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.training import champion, training
from phish_assets.training.audits import AUDIT_COLUMNS
from phish_assets.training.champion import ALIAS, REGISTERED_MODEL, roll_back
from phish_assets.training.comparison import compare_and_promote
from phish_assets.training.dated_champions import record_champion
from phish_assets.training.runs import held_out_scores, train_and_track
from phish_assets.training.splits import held_out
from phish_assets.training.tracking import Tracker
from phish_assets_tests.helpers import DAY1, DAY2, DAY3, simulated_dataset
from phish_assets_tests.servers import free_port, running

TAGS = {"crawl_date": str(DAY2), "dagster_run_url": "none"}


def audited(passed, model="behaviour"):
    row = {"audit": "shuffled_labels", "model": model, "passed": passed, "finding": "It peeks."}
    return pl.DataFrame([row], AUDIT_COLUMNS)


def night(tracker, data, day, audits=None):
    """Returns the version that scores the date, and what the run says."""
    compared = compare_and_promote(
        tracker, data, audited(True) if audits is None else audits, day, {"crawl_date": str(day)}
    )
    return record_champion(tracker.home, day).version, compared.notice


def alias(tracker):
    return tracker.client.get_model_version_by_alias(REGISTERED_MODEL, ALIAS).tags["model_version"]


@pytest.fixture(scope="module")
def data():
    """With the labels swapped the bundled model is wrong on nearly all, so any candidate beats it."""
    simulated = simulated_dataset(accounts_per_day=40)
    swapped = pl.col("label").replace({"phishing": "normal", "normal": "phishing"})
    return Dataset(simulated.accounts.with_columns(swapped), simulated.histories)


@pytest.fixture(scope="module")
def backup(data, tmp_path_factory):
    """A home with a promoted model, no longer at the path where it was made."""
    folder = tmp_path_factory.mktemp("promoted")
    tracker = Tracker(Home(folder / "made here"))
    train_and_track(tracker, "behaviour", data, TAGS)
    night(tracker, data, DAY1)
    return shutil.move(tracker.home.root, folder / "backup")


@pytest.fixture
def tracker(backup, home):
    shutil.copytree(backup, home.root)
    return Tracker(home)


@pytest.fixture
def tracking_server(monkeypatch, tmp_path):
    """A server checks more than the database that the other tests use."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = ["mlflow", "server", "--workers", 1, "--port", port, "--backend-store-uri", f"sqlite:///{tmp_path}/db"]
    with running(command, [f"{url}/health"], MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        yield url


@pytest.mark.slow
def test_promotion_needs_audits_and_a_rollback_sticks(home, data, tracking_server, tmp_path):
    tracker, bundled = Tracker(replace(home, mlflow_server=tracking_server)), chosen_model(home).version
    candidate = train_and_track(tracker, "behaviour", data, TAGS)[0].data.tags["model_version"]

    version, why = night(tracker, data, DAY2, audited(False))
    assert (version, alias(tracker)) == (bundled, bundled) and "It peeks." in why
    assert "has not been audited" in night(tracker, data, DAY2, audited(True, "blend"))[1]
    assert night(tracker, data, DAY1)[0] == alias(tracker) == bundled  # a backfill moves nothing

    assert night(tracker, data, DAY2)[0] == alias(tracker) == chosen_model(home).version == candidate
    assert night(tracker, data, DAY1)[0] == bundled

    assert roll_back(tracker) == (candidate, bundled)
    assert night(tracker, data, DAY3)[0] == alias(tracker) == chosen_model(home).version == bundled
    with pytest.raises(PhishError, match="nothing to roll back"):
        roll_back(tracker)

    train_and_track(tracker, "behaviour", simulated_dataset(), TAGS)
    models = len(list(tmp_path.glob("mlartifacts/**/trees.txt")))
    assert tracker.prune_models("behaviour", keep=0) == 1  # and not the former champion
    assert len(list(tmp_path.glob("mlartifacts/**/trees.txt"))) == models - 1


def test_a_run_that_fails_or_is_killed_ends_as_failed(tracker, home, monkeypatch):
    tracker.client.create_run(tracker.experiment_id, tags={"phish.name": "behaviour", "phish.home": str(home.root)})
    monkeypatch.setattr(BehaviourClassifier, "save", lambda self, folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_and_track(tracker, "behaviour", simulated_dataset(), TAGS)
    assert [len(tracker.find("behaviour", status)) for status in ("FAILED", "RUNNING", "FINISHED")] == [2, 0, 1]


def test_a_runs_precision_and_recall_are_at_its_threshold(tracker, data):
    (run,) = tracker.find("behaviour")
    flagged, phishing = held_out_scores(run) > run.data.metrics["threshold"], data.is_phishing[held_out(data).test]
    assert run.data.metrics["recall"] == pytest.approx(flagged[phishing].mean())
    assert run.data.metrics["precision"] == pytest.approx(phishing[flagged].mean())
    assert run.data.metrics["f1"] != run.data.metrics["f1_at_0.5"]


def test_an_edit_cannot_undo_a_rollback_and_a_restored_home_keeps_to_itself(tracker, home, data, backup, monkeypatch):
    promoted, bundled = roll_back(tracker)
    monkeypatch.setattr(training, "recipe_version", lambda name: "edited")
    run, is_new = train_and_track(tracker, "behaviour", data, TAGS)
    assert is_new and run.data.tags["model_version"] != promoted
    version, why = night(tracker, data, DAY2)
    assert version == bundled and "was rolled back" in why
    assert run.info.artifact_uri.startswith(home.root.as_uri()) and not (backup.parent / "made here").exists()


def test_an_alias_moved_by_hand_is_followed_said_and_can_be_rolled_back(tracker, data):
    promoted = alias(tracker)
    tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, "1")
    version, why = night(tracker, data, DAY2)
    assert version.startswith("bundled") and "was moved in MLflow" in why and "champion stays" not in why
    assert roll_back(tracker) == (version, promoted)

    by_hand = tracker.client.create_model_version(REGISTERED_MODEL, tracker.find("bundled")[0].data.tags["model_uri"])
    tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, by_hand.version)
    assert roll_back(tracker) == (version, promoted)


def test_a_champion_is_said_to_be_promoted_only_if_it_was(tracker, data):
    def why():
        table = compare_and_promote(tracker, data, audited(True), DAY2, {"crawl_date": str(DAY2)}).table
        return table.filter(model="behaviour")["why"].item()

    assert why() == f"It was promoted on {DAY1}."
    roll_back(tracker)
    tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, "2")
    assert why() == "It was chosen by hand in MLflow."


def test_deleting_the_bundled_run_breaks_no_night(tracker, data):
    bundled = roll_back(tracker)[1]
    tracker.client.delete_run(tracker.find("bundled")[0].info.run_id)
    assert night(tracker, data, DAY2)[0] == bundled


def test_a_model_with_an_old_releases_script_loads_beside_todays_package_and_scores_its_example(
    backup, home, monkeypatch
):
    shutil.copytree(backup, home.root)
    for script in home.artifacts.glob("*/models/*/artifacts/model_script.py"):
        script.rename(script.with_name("served.py")).write_text("import phish_assets.alerts.scoring")
        (card := script.with_name("MLmodel")).write_text(card.read_text().replace(script.name, "served.py"))
    monkeypatch.setattr(sys, "path", [*sys.path])  # loading puts the model's own code first
    promoted = alias(Tracker(home))
    loaded = mlflow.pyfunc.load_model(f"models:/{REGISTERED_MODEL}@{ALIAS}")
    assert loaded.predict(loaded.input_example)[["model", "transactions"]].to_numpy().tolist() == [[promoted, 5]]


def test_a_lost_registry_does_not_demote_the_champion(tracker):
    promoted = alias(tracker)
    tracker.client.delete_registered_model(REGISTERED_MODEL)
    assert night(tracker, simulated_dataset(), DAY2)[0] == alias(tracker) == promoted


def test_a_new_release_replaces_the_old_bundled_model_but_no_promoted_one(tracker, data, tmp_path, monkeypatch):
    promoted = alias(tracker)
    replace(Model.load(BUNDLED), version="bundled-newer").save(tmp_path / "newer")
    assert roll_back(tracker)[0] == promoted
    monkeypatch.setattr(champion, "BUNDLED", tmp_path / "newer")
    version, why = night(tracker, data, DAY2)
    assert version == alias(tracker) == "bundled-newer" and "was rolled back" in why
    tracker.client.set_registered_model_alias(REGISTERED_MODEL, ALIAS, "2")
    assert night(tracker, data, DAY3)[0] == promoted


def test_a_read_only_backup_gives_its_models_and_is_not_written_to(backup, monkeypatch):
    monkeypatch.setattr(Home, "is_read_only", True)
    before = (backup / "mlflow.db").read_bytes()
    assert chosen_model(Home(backup), "behaviour").version == chosen_model(Home(backup)).version
    with pytest.raises(PhishError, match="is read-only"):
        roll_back(Tracker(Home(backup)))
    assert (backup / "mlflow.db").read_bytes() == before
