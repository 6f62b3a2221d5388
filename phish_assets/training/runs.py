"""A night's training as MLflow runs."""

import time
from collections.abc import Mapping

import mlflow
import polars as pl
from mlflow.entities import Dataset as DatasetRecord
from mlflow.entities import DatasetInput, Run

from phish_assets import plots
from phish_assets.features.flows import Floats
from phish_assets.models.estimator import fits
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.derived_files import dataset_digest
from phish_assets.training.metrics import classification_metrics
from phish_assets.training.splits import held_out, labels_digest
from phish_assets.training.tracking import Tracker
from phish_assets.training.training import BUDGET, model_version, recipe_version, train_model


def trained_runs(tracker: Tracker, dataset: Dataset, budget: float = BUDGET) -> dict[str, Run]:
    """Return the run of each model that today's code has trained on this dataset."""
    found = {name: tracker.find(name, version=model_version(name, dataset, budget)) for name in RECIPES}
    return {name: runs[0] for name, runs in found.items() if runs}


def train_and_track(
    tracker: Tracker, name: str, dataset: Dataset, tags: Mapping[str, str], budget: float = BUDGET
) -> tuple[Run, bool]:
    """Train and log a model, unless a finished run holds that very model. Return the run, and whether it is new."""
    with tracker.exclusive(name):
        runs, split, digest = trained_runs(tracker, dataset, budget), held_out(dataset), dataset_digest(dataset)
        if name in runs:
            return runs[name], False
        for member in (run for other, run in runs.items() if f"{other}_model" in RECIPES[name].inputs):
            estimator = tracker.load_model(member.data.tags["model_uri"]).estimator
            fits(dataset)[repr(estimator), split.train.tobytes()] = estimator
        with tracker.run(name, {**tags, "code_version": recipe_version(name)}, RECIPES[name].description) as run_id:
            sizes = {"training_accounts": len(split.train), "held_out_accounts": len(split.test)}
            mlflow.log_params(
                {
                    **RECIPES[name].new().settings,
                    **sizes,
                    "dataset_digest": digest,
                    "labels_digest": labels_digest(dataset),
                }
            )
            record = DatasetRecord("training_histories", digest, "local", f'{{"uri": "datasets/{digest}"}}')
            tracker.client.log_inputs(run_id, [DatasetInput(record)])
            started = time.perf_counter()
            model = train_model(name, dataset, budget)
            measured = {"threshold": model.threshold, "training_seconds": time.perf_counter() - started}
            phishing, scores = dataset.is_phishing[split.test], model.estimator.predict(dataset, split.test)
            tracker.log_png(plots.curves(phishing, {name: scores}), "curves.png")
            scored = dataset.accounts[split.test].select("address", "label", score=scores)
            mlflow.log_text(scored.write_csv(), "held_out_scores.csv")
            measured |= classification_metrics(phishing, scores, model.threshold)
            measured["f1_at_0.5"] = classification_metrics(phishing, scores)["f1"]  # as the papers report it
            mlflow.log_metrics(measured, model_id=tracker.log_model(model))
    return tracker.client.get_run(run_id), True


def held_out_scores(run: Run) -> Floats:
    """Return the scores that a run's model gave the held-out accounts."""
    text = mlflow.artifacts.load_text(f"{run.info.artifact_uri}/held_out_scores.csv")
    return pl.read_csv(text.encode(), schema_overrides={"address": pl.String, "score": pl.Float64})["score"].to_numpy()
