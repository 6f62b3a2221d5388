"""Models that release 0.1.0 stored in MLflow import `score_reading` from here when they are loaded."""

from pathlib import Path

import polars as pl

from phish_assets.engine.answers import assess_facts
from phish_assets.models.package import Model
from phish_assets.sources.files import Reading
from phish_assets.store.home import Home


def score_reading(reading: Reading, addresses: None, model: Model) -> pl.DataFrame:
    return assess_facts(Home(Path("/nonexistent")), reading.facts, addresses, model).scores
