"""Writes small facts, such as labels and checkpoints, so that the next step can read them."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from phish_assets.chain.token_facts import MERGED
from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.load import load, load_file
from phish_assets.store.warehouse import writing

_SLOW = {*MERGED, "coverage", "fact_coverage"}  # these take long to merge, so they wait for their assets


def catch_up(home: Home, day: date) -> None:
    """Load all the small facts that have landed, such as those that a killed process left."""
    load(home, day, skip=_SLOW)


def record(home: Home, source: str, day: date, facts: Mapping[str, pl.DataFrame]) -> None:
    """Land facts as one batch, if there are any, and load the small ones. No other batch is looked at."""
    if any(rows.height for rows in facts.values()):
        batch = land(home, source, day, facts)
        with writing(home) as connection:
            for part in sorted({*batch.parts} - _SLOW):
                load_file(connection, batch, part)
