"""Builds the model that ships with the package."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from phish_assets.clock import today
from phish_assets.errors import PhishError
from phish_assets.features.activity import can_be_flagged
from phish_assets.features.flows import Floats, Indices
from phish_assets.models.package import BUNDLED_SHARE, Model
from phish_assets.models.populations import populations, threshold_for
from phish_assets.models.registry import RECIPES
from phish_assets.store.dataset import Dataset
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.training.splits import held_out, shortfall
from phish_assets.training.training import BUDGET, out_of_fold_scores, train_model

BUNDLED_RECIPE = "blend"


def build_bundle(home: Home, folder: Path, most_rows: int) -> pl.DataFrame:
    """Train as a night would, write the model, and return the share that it flags of each held-out group."""
    if home.is_simulated:
        raise PhishError("The bundled model is never built from simulated data.")
    dataset = take_snapshot(home, today()).sample(most_rows).dataset()
    if reason := shortfall(dataset):
        raise PhishError(reason)
    model, test = train_bundled(dataset), held_out(dataset).test
    model.save(folder)
    flagged = can_be_flagged(dataset)[test] & (model.estimator.predict(dataset, test) > model.threshold)
    groups: dict[str, NDArray[np.bool_]] = {"phishing": dataset.is_phishing}
    groups |= {f"normal: {name}": members for name, members in populations(dataset).items()}
    flags = {name: flagged[members[test]] for name, members in groups.items()}
    rows = [(name, len(group), float(group.mean())) for name, group in flags.items() if len(group)]
    return pl.DataFrame(rows, ["held_out", "accounts", "flagged"], orient="row")


def train_bundled(dataset: Dataset) -> Model:
    """Return the bundled recipe, trained on all but the hold-out."""
    model, rows = train_model(BUNDLED_RECIPE, dataset), held_out(dataset).train
    scores = normal_scores(dataset, rows, out_of_fold_scores(RECIPES[BUNDLED_RECIPE].new(), dataset, rows))
    bundled = replace(model, version=model.version.replace(BUNDLED_RECIPE, "bundled"), normal_scores=scores)
    return bundled.at_budget(BUDGET)


def normal_scores(dataset: Dataset, rows: Indices, scores: Floats) -> dict[str, list[float]]:
    """Return the sorted scores of each population among `rows`. An account that cannot be flagged counts as 0."""
    counted = np.where(can_be_flagged(dataset), scores, 0)[rows].round(6)
    groups = {name: counted[members[rows]] for name, members in populations(dataset).items()}
    return {name: np.sort(group).tolist() for name, group in groups.items() if len(group)}


def bundled_threshold(dataset: Dataset, rows: Indices, scores: Floats) -> float:
    """Return the threshold that a bundled model with these out-of-fold scores has at the default budget."""
    return threshold_for(BUNDLED_SHARE * BUDGET, normal_scores(dataset, rows, scores).values())
