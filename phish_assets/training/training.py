"""Turns a recipe into a model, and a night's training into an MLflow run."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import mlflow
import numpy as np
import polars as pl
from mlflow.entities import Dataset as DatasetRecord
from mlflow.entities import DatasetInput, Run

from phish_assets import plots
from phish_assets.features.behaviour import behaviour_features
from phish_assets.features.flows import Floats, Indices
from phish_assets.features.profile import Profile
from phish_assets.models.detector import Detector, fitted
from phish_assets.models.package import Model
from phish_assets.models.populations import judged_populations
from phish_assets.models.registry import RECIPES
from phish_assets.settings import Settings
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import (
    dataset_digest,
    fingerprint,
)
from phish_assets.training.metrics import classification_metrics, threshold_for
from phish_assets.training.splits import FOLDS, fold_numbers, held_out
from phish_assets.training.tracking import Tracker

METRICS = ["accuracy", "precision", "recall", "f1", "auroc", "auprc"]


@dataclass(frozen=True)
class Trained:
    run: Run
    reused: bool


def model_version(name: str, dataset: Dataset) -> str:
    """Names a model by all that determines it, so that equal stores agree and an unchanged night is noticed."""
    parts = dataset_digest(dataset), RECIPES[name].new(), Settings().false_alarm_budget
    return f"{name}-{fingerprint(*parts)[:10]}"


def train_model(name: str, dataset: Dataset) -> Model:
    """Fit on all but the hold-out. A model that may become champion gets its threshold from the false-alarm
    budget, on out-of-fold scores; the others flag above 0.5, as in the papers."""
    recipe, rows = RECIPES[name].new(), held_out(dataset).train
    threshold = 0.5
    if RECIPES[name].promotable:
        scores, populations = out_of_fold_scores(recipe, dataset, rows), judged_populations(dataset, rows).values()
        threshold = threshold_for(Settings().false_alarm_budget, (scores[members] for members in populations))
    detector = fitted(recipe, dataset, rows)
    return Model(name, model_version(name, dataset), detector, threshold, normal_profile(dataset, rows))


def out_of_fold_scores(recipe: Detector, dataset: Dataset, rows: Indices) -> Floats:
    """For each of `rows`, the score of a model that did not train on it. NaN for other accounts."""
    scores, folds = np.full(len(dataset), np.nan), fold_numbers(dataset)[rows]
    for fold in range(FOLDS):
        left_out = rows[folds == fold]
        scores[left_out] = fitted(recipe, dataset, rows[folds != fold]).predict(dataset, left_out)
    return scores


def normal_profile(dataset: Dataset, rows: Indices) -> Profile:
    """The behaviour of the normal accounts among `rows`, each population counting equally."""
    populations = judged_populations(dataset, rows).values()
    weights = np.concatenate([np.full(len(members), 1 / len(members)) for members in populations])
    return Profile.of(behaviour_features(dataset)[np.concatenate(list(populations))], weights)


def train_and_track(tracker: Tracker, name: str, dataset: Dataset, tags: Mapping[str, str]) -> Trained:
    """Train and log a model, unless a finished run already holds that very model."""
    with tracker.exclusive(name):
        if earlier := tracker.find(name, version=model_version(name, dataset)):
            return Trained(earlier[0], reused=True)
        with tracker.run(name, tags) as run_id:
            _train_in_run(tracker, run_id, name, dataset)
    return Trained(tracker.client.get_run(run_id), reused=False)


def compare_models(tracker: Tracker, dataset: Dataset) -> pl.DataFrame:
    """Each model of this dataset on the shared hold-out, best first."""
    runs = {name: tracker.find(name, version=model_version(name, dataset)) for name in RECIPES}
    rows = [
        {"model": name, "version": found[0].data.tags["model_version"], **found[0].data.metrics}
        for name, found in runs.items()
        if found
    ]
    schema = {"model": pl.String, "version": pl.String, **dict.fromkeys(METRICS, pl.Float64)}
    compared = pl.DataFrame(rows, schema).with_columns(held_out_accounts=len(held_out(dataset).test))
    return compared.sort("auprc", "model", descending=[True, False])


def _train_in_run(tracker: Tracker, run_id: str, name: str, dataset: Dataset) -> None:
    split = held_out(dataset)
    sizes = {"training_accounts": len(split.train), "held_out_accounts": len(split.test)}
    mlflow.log_params({**RECIPES[name].new().settings, **sizes, "dataset_digest": dataset_digest(dataset)})
    record = DatasetRecord(
        "account_histories", dataset_digest(dataset), "local", f'{{"uri": "datasets/{dataset_digest(dataset)}"}}'
    )
    tracker.client.log_inputs(run_id, [DatasetInput(record)])
    started = time.perf_counter()
    model = train_model(name, dataset)
    seconds = time.perf_counter() - started
    phishing, scores = dataset.is_phishing[split.test], model.detector.predict(dataset, split.test)
    mlflow.log_figure(plots.curves(phishing, scores), "curves.png")
    measured = classification_metrics(phishing, scores) | {"threshold": model.threshold, "training_seconds": seconds}
    mlflow.log_metrics(measured, model_id=tracker.log_model(model))
