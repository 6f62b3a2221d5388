"""Builds the model that ships with the package."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phish_assets.clock import today
from phish_assets.errors import PhishError
from phish_assets.features.activity import has_enough_history
from phish_assets.models.populations import judged_populations
from phish_assets.settings import Settings
from phish_assets.store.home import Home
from phish_assets.store.snapshots import take_snapshot
from phish_assets.training.splits import held_out, shortfall
from phish_assets.training.training import train_model

BUNDLED_RECIPE = "blend"


def build_bundle(home: Home, folder: Path) -> pl.DataFrame:
    """Train as a night would, write the model, and return the share that it flags of each held-out group."""
    if home.is_simulated:
        raise PhishError("The bundled model is never built from simulated data.")
    dataset = take_snapshot(home, today()).sample(Settings().training_rows).dataset()
    if reason := shortfall(dataset):
        raise PhishError(reason)
    model = train_model(BUNDLED_RECIPE, dataset)
    replace(model, version=model.version.replace(BUNDLED_RECIPE, "bundled")).save(folder)
    test = held_out(dataset).test
    groups = {"phishing": test[(dataset.is_phishing & has_enough_history(dataset))[test]]}
    groups |= {f"normal: {name}": rows for name, rows in judged_populations(dataset, test, least=1).items()}
    flagged = [float(np.mean(model.detector.predict(dataset, rows) > model.threshold)) for rows in groups.values()]
    return pl.DataFrame(
        {"held_out": list(groups), "accounts": [len(rows) for rows in groups.values()], "flagged": flagged}
    )
