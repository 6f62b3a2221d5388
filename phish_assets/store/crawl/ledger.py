"""How a crawl writes to the store: like any source, by landing facts."""

from collections.abc import Mapping
from datetime import UTC, date, datetime

import polars as pl

from phish_assets.store.home import Home
from phish_assets.store.landing import land
from phish_assets.store.load import load

EXPLORER = "explorer"  # the source name of crawled histories


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def catch_up(home: Home, day: date) -> None:
    """Load all that planning reads. Transactions are slow to merge, so they and their coverage wait for their asset."""
    load(home, day, skip={"transactions", "coverage"})


def record(home: Home, source: str, day: date, facts: Mapping[str, pl.DataFrame]) -> None:
    """Land facts as one batch, if there are any, and let the next step see them."""
    if any(rows.height for rows in facts.values()):
        land(home, source, day, facts)
        catch_up(home, day)
