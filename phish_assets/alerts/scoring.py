"""Models that release 0.1.0 stored in MLflow import `score_reading` from here when they are loaded."""

import polars as pl

from phish_assets.detectors.finding import Context
from phish_assets.detectors.scoring import assess_reading
from phish_assets.models.package import Model
from phish_assets.sources.files import Reading


def score_reading(reading: Reading, addresses: None, model: Model) -> pl.DataFrame:
    return assess_reading(reading, addresses, model, Context()).scores
