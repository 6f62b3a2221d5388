"""Writes small facts, such as labels and checkpoints, so that the next step can read them."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.load import load


def catch_up(home: Home, day: date) -> None:
    """Load all that planning reads. Transactions are slow to merge, so they and their coverage wait for their asset."""
    load(home, day, skip={"transactions", "coverage"})


def record(home: Home, source: str, day: date, facts: Mapping[str, pl.DataFrame]) -> None:
    """Land facts as one batch, if there are any, and let the next step see them."""
    if any(rows.height for rows in facts.values()):
        land(home, source, day, facts)
        catch_up(home, day)
